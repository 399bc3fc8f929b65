//! The other ways in which a secret may be spelt.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use data_encoding::BASE32_NOPAD;
use serde_json::Value;

use crate::words::join;

const SHORTEST_KEY: usize = 12;

/// The forms that a value takes in a longer text: in base64 or base32, in another case, and escaped for JSON, HTML or a form.
pub fn encodings(value: &str) -> BTreeSet<String> {
    // The characters at the ends of base64 also depend on its neighbours, and are left out.
    let at = |offset: usize| {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
        let core = &encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6];
        [core.to_owned(), core.replace('+', "-").replace('/', "_")]
    };
    let mut forms: BTreeSet<String> = (0..3).flat_map(at).collect();
    if value.contains(|letter: char| !letter.is_ascii_alphanumeric()) {
        let quoted = Value::from(value).to_string();
        let json = &quoted[1..quoted.len() - 1];
        // Go escapes these three as well, and PHP the slash.
        forms.insert(json.replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e"));
        forms.insert(json.replace('/', r"\/"));
        forms.insert(json.to_owned());
        forms.insert(
            value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
        );
        forms.insert(url::form_urlencoded::byte_serialize(value.as_bytes()).collect());
        if !value.is_ascii() {
            forms.extend(in_ascii(json));
            forms.extend(in_ascii(value));
        }
    }
    // Programs normalise hex keys and UUIDs. Plain words in another case are too often a name.
    if value.len() >= SHORTEST_KEY && value.contains(|letter: char| letter.is_ascii_digit()) {
        // As a TOTP seed is given out. The last letter depends on what follows.
        let seed = BASE32_NOPAD.encode(value.as_bytes());
        forms.insert(seed[..value.len() * 8 / 5].to_owned());
        for spelling in [value.to_owned(), value.replace(['-', ' '], "")] {
            forms.extend([spelling.to_uppercase(), spelling.to_lowercase()]);
        }
    }
    forms.remove(value);
    forms
}

/// The ways in which programs escape the letters that ASCII lacks.
fn in_ascii(value: &str) -> Vec<String> {
    fn units(letter: char) -> Vec<u16> {
        letter.to_string().encode_utf16().collect()
    }
    let escapes: [fn(char) -> String; 8] = [
        // JSON from Python and from .NET, and the former within another string.
        |letter| join(units(letter).iter().map(|unit| format!(r"\u{unit:04x}")), ""),
        |letter| join(units(letter).iter().map(|unit| format!(r"\u{unit:04X}")), ""),
        |letter| join(units(letter).iter().map(|unit| format!(r"\\u{unit:04x}")), ""),
        // Its bytes, as Python, nginx and a shell's trace print them.
        |letter| join(letter.to_string().bytes().map(|byte| format!(r"\x{byte:02x}")), ""),
        |letter| join(letter.to_string().bytes().map(|byte| format!(r"\x{byte:02X}")), ""),
        |letter| join(letter.to_string().bytes().map(|byte| format!(r"\{byte:o}")), ""),
        |letter| format!("&#{};", u32::from(letter)),
        |letter| format!("&#x{:X};", u32::from(letter)),
    ];
    let mut forms = Vec::new();
    for escape in escapes {
        let spelt = |letter: char| if letter.is_ascii() { letter.to_string() } else { escape(letter) };
        forms.push(value.chars().map(spelt).collect());
    }
    forms
}

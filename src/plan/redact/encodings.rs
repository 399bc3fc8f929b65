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
    let mut forms = in_base64(value.as_bytes());
    // PowerShell and .NET encode their text as UTF-16 first.
    let wide: Vec<u8> = value.encode_utf16().flat_map(u16::to_le_bytes).collect();
    forms.extend(in_base64(&wide));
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

/// At each of the three offsets. The characters at the ends also depend on the neighbours, and are left out.
fn in_base64(bytes: &[u8]) -> BTreeSet<String> {
    let mut forms = BTreeSet::new();
    for offset in 0..3 {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], bytes].concat());
        let core = &encoded[(offset * 8).div_ceil(6)..(offset + bytes.len()) * 8 / 6];
        forms.extend([core.to_owned(), core.replace('+', "-").replace('/', "_")]);
    }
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

//! Tells a word that a person made up from a key or a password.

use super::pattern;

/// Capitals, small letters and digits, as rules for passwords ask.
pub fn is_mixed(word: &str) -> bool {
    word.contains(|letter: char| letter.is_ascii_uppercase())
        && word.contains(|letter: char| letter.is_ascii_lowercase())
        && word.contains(|letter: char| letter.is_ascii_digit())
}

/// Whether it reads like a word or a name that a person made up, and not like a key or a password.
pub fn is_plain(word: &str) -> bool {
    word.len() < 8 || oddness(word) < 3
}

/// Counts what names seldom have: digits amid letters, stray capitals and signs, letters that cannot be said.
pub fn oddness(word: &str) -> usize {
    if word.len() > 200 {
        return usize::MAX;
    }
    let usual = pattern!(
        r"(?x) (?i:k[38]s|ec2|\bs3|i18n|log4j|oauth2|base64|sha256|md5|utf8|x509|ipv[46]|v[0-9](alpha|beta)[0-9]|[0-9]*xlarge|%2[ef])
        | (-[bcdf4-9]{8,10}|-[0-9]{8})?-[bcdfghj-np-tv-xz24-9]{5}$  # What a controller adds to a Pod's name.
        | \b20[0-9]{2}[01][0-9][0-3][0-9]([0-9]{4,6})?"
    );
    let word = usual.replace_all(word, "-");
    let mut oddness = 0;
    for part in word.split(['-', '_', '.', '/']) {
        let pieces: Vec<&str> =
            pattern!(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+").find_iter(part).map(|piece| piece.as_str()).collect();
        let is_number = |piece: &str| piece.starts_with(|c: char| c.is_ascii_digit());
        let mut breaks = 0;
        for pair in pieces.windows(2) {
            let is_hump =
                pair.iter().all(|piece| !is_number(piece) && piece.len() > 2 && piece.contains(is_vowel));
            breaks += usize::from(!is_hump);
        }
        let has_digits = pieces.iter().any(|piece| is_number(piece));
        if has_digits && pieces.len() > 1 {
            breaks += part.matches(['!', '#', '%', '^', '*', '~', '+', '$']).count();
            // `Sup3rSecret`, `Summer2024`, `saffronbridge77`
            let is_long = |piece: &&str| piece.len() > if is_number(piece) { 2 } else { 10 };
            let is_password = breaks > 1 || pieces.iter().any(is_long);
            breaks += 2 * usize::from(part.len() >= 9 && is_password);
        }
        oddness += breaks;
        for piece in pieces {
            let is_odd = if is_number(piece) { piece.len() >= 8 } else { cannot_be_said(piece) };
            oddness += 3 * usize::from(is_odd);
        }
    }
    oddness
}

fn is_vowel(letter: char) -> bool {
    "aeiouyAEIOUY".contains(letter)
}

fn cannot_be_said(letters: &str) -> bool {
    if letters.len() < 12 {
        return false;
    }
    let vowels = letters.matches(is_vowel).count();
    let rare = letters.matches(['j', 'q', 'x', 'z', 'J', 'Q', 'X', 'Z']).count();
    vowels * 4 < letters.len() || rare > 1 || letters.split(is_vowel).any(|consonants| consonants.len() > 5)
}

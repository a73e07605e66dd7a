//! One spelling for letters that read the same.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ";

/// Appends `c` in lower case, without width, style or accents, and as the Latin letter that it passes for.
pub fn fold(c: char, out: &mut String) {
    if c.is_ascii() || is_syllabic(c) {
        return out.push(c.to_ascii_lowercase());
    }
    decompose_compatible(c, |part| match part {
        _ if part.is_ascii() => out.push(part.to_ascii_lowercase()),
        _ if is_combining_mark(part) => {}
        'Ι' => out.push('i'),
        // A Greek capital and its small letter pass for different Latin letters.
        'Α'..='Ω' => push_prototype(part, out),
        _ => part.to_lowercase().for_each(|lower| push_prototype(lower, out)),
    });
}

fn push_prototype(c: char, out: &mut String) {
    for c in unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).filter(|&c| !is_combining_mark(c)) {
        let small_capital = SMALL_CAPITALS.chars().zip('a'..='z').find(|&(capital, _)| capital == c);
        out.push(match c {
            'ʍ' => 'm',
            'ĸ' => 'k',
            _ => small_capital.map_or(c.to_ascii_lowercase(), |(_, letter)| letter),
        });
    }
}

/// Chinese, Japanese and Korean, where each character is read as a word.
pub fn is_syllabic(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}')
}

/// Unicode's default-ignorable characters and a few blanks: drawn as nothing.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
        | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
        | '\u{e0000}'..='\u{e0fff}')
}

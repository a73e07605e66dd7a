//! Names that a person or a model could take for one another.

use crate::fold::{fold, is_invisible};

/// What is left of a name without case, separators, accents and confusable characters.
/// It is for comparing, not for showing or storing.
pub fn skeleton(name: &str) -> String {
    let mut folded = String::new();
    name.chars().filter(|&c| !is_invisible(c)).for_each(|c| fold(c, &mut folded));
    let plain = folded.chars().filter_map(|c| match c {
        'i' | '1' | '|' => Some('l'),
        '0' => Some('o'),
        '3' => Some('e'),
        '4' => Some('a'),
        '5' => Some('s'),
        _ => c.is_alphanumeric().then_some(c),
    });
    plain.collect::<String>().replace("rn", "m").replace("vv", "w")
}

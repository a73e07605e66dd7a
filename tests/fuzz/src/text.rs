//! Text on its way to a terminal, a connection string as someone pastes it, and the scanner's decoding.

use recant_shared::conninfo::ConnInfo;
use recant_shared::text::Shown;

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let is_obeyed =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    assert!(!Shown::block(&text).as_str().contains(|c| is_obeyed(c) && c != '\n' && c != '\t'));
    for columns in [1, 9, 80] {
        let cut = Shown::line(&text).fit(columns);
        assert!(cut.width() <= columns && !cut.as_str().contains(is_obeyed));
    }

    if let Ok(info) = text.parse::<ConnInfo>() {
        assert_eq!(info.url().parse::<ConnInfo>().map(|again| again.url()), Ok(info.url()));
    }
    recant_scan::scan_content(&text);
}

//! What is left of a statement without its constants. The library's fingerprint would not do for an
//! approval: it has 64 bits, and ignores schemas, digits in names and the body of a DO.

use std::ops::Range;

use pg_query::protobuf::{ScanToken, Token};
use recant_shared::gate::Kind;
use recant_shared::id::Digest;
use sha2::{Digest as _, Sha256};

use super::{MAX_TEXT, builtins, classify};

const OPEN: Token = Token::Ascii40;
const CLOSE: Token = Token::Ascii41;
const COMMA: Token = Token::Ascii44;
const MINUS: Token = Token::Ascii45;
const SEMICOLON: Token = Token::Ascii59;
const OPEN_SQUARE: Token = Token::Ascii91;
const CLOSE_SQUARE: Token = Token::Ascii93;
/// Stands for every constant and parameter.
const CONSTANT: Token = Token::Param;

/// The same for plain reads and writes that differ only in constants, comments, spacing, letter case
/// and the length of their lists. Any other text has a shape of its own.
pub fn shape(text: &str) -> Digest {
    let is_plain = classify(text).iter().all(|statement| {
        statement.is_rerunnable
            && statement.facts.is_only(&[Kind::Read, Kind::Insert, Kind::Update, Kind::Delete])
            && !statement.facts.functions.iter().any(|name| name == builtins::SET_CONFIG)
    });
    let Some(outline) = is_plain.then(|| Outline::of(text)).flatten() else {
        return Digest(Sha256::new_with_prefix("exact\0").chain_update(text).finalize().into());
    };
    let end = outline.pieces.iter().rposition(|piece| piece.token != SEMICOLON).map_or(0, |last| last + 1);
    let mut hash = Sha256::new_with_prefix("plain\0");
    for piece in &outline.pieces[..end] {
        hash.update((piece.token as i32).to_be_bytes());
        match piece.token == Token::Ident && !piece.name.starts_with('"') {
            true => hash.update(piece.name.to_ascii_lowercase()),
            false => hash.update(piece.name),
        }
        hash.update([0]);
    }
    Digest(hash.finalize().into())
}

/// The statement without the items of its lists that repeat the one before in all but constants.
pub fn abridge(sql: &str, max_tokens: usize) -> Option<String> {
    let outline = Outline::of(sql).filter(|outline| outline.pieces.len() <= max_tokens)?;
    let (mut abridged, mut from) = (String::new(), 0);
    for repeat in &outline.repeats {
        abridged.push_str(sql.get(from..repeat.start)?);
        abridged.push(' ');
        from = repeat.end;
    }
    Some(abridged + sql.get(from..)?)
}

#[derive(Clone, Copy, PartialEq)]
struct Piece<'a> {
    token: Token,
    /// Empty unless the token is a name or an operator.
    name: &'a str,
}

#[derive(Default)]
struct Outline<'a> {
    pieces: Vec<Piece<'a>>,
    /// The bytes of the items that were left out, each with the comma before it.
    repeats: Vec<Range<usize>>,
}

/// One of `IN (…)`, `ARRAY[…]` and `VALUES …`, as far as it has been read.
#[derive(Clone, Default)]
struct List {
    is_rows: bool,
    /// Where the current item starts among the pieces.
    item: usize,
    /// The byte of the comma before it.
    comma: usize,
    previous: Option<Range<usize>>,
}

impl<'a> Outline<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let tokens = (text.len() <= MAX_TEXT).then(|| pg_query::scan_tokens(text).ok())??;
        let start = |token: &ScanToken| token.start as usize;
        let mut outline = Self::default();
        // The list at the current depth of brackets, and those around it.
        let (mut list, mut outer): (Option<List>, Vec<Option<List>>) = (None, Vec::new());
        for (place, scanned) in tokens.iter().enumerate() {
            let (token, before) = (scanned.token(), outline.last(0));
            if matches!(token, Token::SqlComment | Token::CComment) {
                continue;
            }
            if let Some(open) = &mut list {
                // Rows have no brackets around them: they end where something else follows one.
                let ends_rows = open.is_rows && !matches!(token, OPEN | COMMA);
                if ends_rows || matches!(token, COMMA | CLOSE | CLOSE_SQUARE) {
                    outline.end_item(open, start(scanned));
                }
                // After a subquery's SELECT, commas part columns and tables.
                if ends_rows || token == Token::Select {
                    list = None;
                }
            }
            if (before, token) == (Token::Values, OPEN) {
                list = Some(List { is_rows: true, item: outline.pieces.len(), ..List::default() });
            }
            // The scanner's own end is wrong for a name with Unicode escapes.
            let end = tokens.get(place + 1).map_or(text.len(), start);
            outline.push(token, text.get(start(scanned)..end)?.trim_ascii_end());
            let fresh = List { item: outline.pieces.len(), ..List::default() };
            match token {
                OPEN | OPEN_SQUARE => {
                    let is_list = matches!((before, token), (Token::InP, OPEN) | (Token::Array, OPEN_SQUARE));
                    outer.push(std::mem::replace(&mut list, is_list.then_some(fresh)));
                }
                CLOSE | CLOSE_SQUARE => list = outer.pop().flatten(),
                _ => {}
            }
        }
        if let Some(open) = &mut list {
            outline.end_item(open, text.len());
        }
        Some(outline)
    }

    fn last(&self, skipped: usize) -> Token {
        self.pieces.iter().nth_back(skipped).map_or(Token::Nul, |piece| piece.token)
    }

    fn push(&mut self, token: Token, text: &'a str) {
        use Token as T;
        let is_constant = match token {
            T::Iconst | T::Fconst | T::Sconst | T::Usconst | T::Bconst | T::Xconst | T::Param => true,
            T::NullP | T::TrueP | T::FalseP => !matches!(self.last(0), T::Is | T::Not),
            _ => false,
        };
        // After one of these a minus can only be a sign.
        let is_sign =
            |before| matches!(before, OPEN | OPEN_SQUARE | COMMA | T::Ascii60 | T::Ascii61 | T::Ascii62);
        if is_constant && self.last(0) == MINUS && is_sign(self.last(1)) {
            self.pieces.pop();
        }
        let name = if matches!(token, T::Ident | T::Uident | T::Op) { text } else { "" };
        self.pieces.push(Piece { token: if is_constant { CONSTANT } else { token }, name });
    }

    /// `at` is the byte of what ends it, which is the next comma if there is another item.
    fn end_item(&mut self, list: &mut List, at: usize) {
        let item = list.item.min(self.pieces.len())..self.pieces.len();
        match &list.previous {
            Some(previous) if self.pieces.get(previous.clone()) == self.pieces.get(item.clone()) => {
                self.pieces.truncate(previous.end);
                let outside = self.repeats.partition_point(|repeat| repeat.start < list.comma);
                self.repeats.truncate(outside);
                self.repeats.push(list.comma..at);
            }
            _ => list.previous = Some(item),
        }
        (list.item, list.comma) = (self.pieces.len() + 1, at);
    }
}

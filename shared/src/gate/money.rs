//! Money is a whole number of a currency's minor units, and never a float.

use std::fmt::{self, Write};

use crate::text::grouped;

/// An ISO 4217 code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Currency([u8; 3]);

impl Currency {
    /// Any three capital letters will do.
    pub fn new(code: &str) -> Option<Self> {
        let letters: [u8; 3] = code.as_bytes().try_into().ok()?;
        letters.iter().all(u8::is_ascii_uppercase).then_some(Self(letters))
    }

    fn decimals(self) -> usize {
        match &self.0 {
            b"BIF" | b"CLP" | b"DJF" | b"GNF" | b"ISK" | b"JPY" | b"KMF" | b"KRW" | b"PYG" | b"RWF"
            | b"UGX" | b"UYI" | b"VND" | b"VUV" | b"XAF" | b"XOF" | b"XPF" => 0,
            b"BHD" | b"IQD" | b"JOD" | b"KWD" | b"LYD" | b"OMR" | b"TND" => 3,
            b"CLF" | b"UYW" => 4,
            _ => 2,
        }
    }

    /// `12.5` dollars as 1250. What would need rounding is refused.
    pub fn minor_units(self, amount: &str) -> Option<u64> {
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        let decimals = self.decimals();
        let digits = format!("{whole}{fraction:0<decimals$}");
        let is_exact = !whole.is_empty() && fraction.len() <= decimals;
        (is_exact && digits.bytes().all(|digit| digit.is_ascii_digit())).then(|| digits.parse().ok())?
    }

    /// 125000 as `1,250.00 USD`.
    pub fn format(self, minor_units: u64) -> String {
        let decimals = self.decimals();
        let unit = 10_u64.pow(decimals as u32);
        match decimals {
            0 => format!("{} {self}", grouped(minor_units)),
            _ => format!("{}.{:0decimals$} {self}", grouped(minor_units / unit), minor_units % unit),
        }
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&letter| f.write_char(letter.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_exact_in_each_currency_s_own_unit() {
        for (code, typed, minor, shown) in [
            ("USD", "1250.5", 125_050, "1,250.50 USD"),
            ("USD", "0.07", 7, "0.07 USD"),
            ("JPY", "500", 500, "500 JPY"),
            ("KWD", "1.005", 1005, "1.005 KWD"),
        ] {
            let currency = Currency::new(code).unwrap();
            assert_eq!(currency.minor_units(typed), Some(minor));
            assert_eq!(currency.format(minor), shown);
        }
    }

    #[test]
    fn what_is_not_exactly_an_amount_is_refused() {
        let dollars = Currency::new("USD").unwrap();
        for typed in ["", ".", "0.001", "-1", "+1", "1e3", "1,000", "1.2.3", "١", "184467440737095516.16"] {
            assert_eq!(dollars.minor_units(typed), None, "{typed}");
        }
        assert_eq!(Currency::new("JPY").unwrap().minor_units("1.5"), None);
        assert!(["usd", "US", "USDT", "€"].into_iter().all(|code| Currency::new(code).is_none()));
    }
}

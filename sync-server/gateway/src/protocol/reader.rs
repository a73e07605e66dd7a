//! Reads the fields of a message.

/// Past the end it yields zeros and empty strings. A malformed message is Postgres's to refuse,
/// and the start of a long one is all that is looked at.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, count: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(count.min(self.0.len()));
        self.0 = rest;
        taken
    }

    pub fn string(&mut self) -> &'a [u8] {
        let string = std::ffi::CStr::from_bytes_until_nul(self.0).map_or(self.0, |string| string.to_bytes());
        self.bytes(string.len() + 1);
        string
    }

    pub fn u8(&mut self) -> u8 {
        self.bytes(1).first().copied().unwrap_or(0)
    }

    pub fn u16(&mut self) -> u16 {
        self.bytes(2).try_into().map_or(0, u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> u32 {
        self.bytes(4).try_into().map_or(0, u32::from_be_bytes)
    }

    /// Bytes after their length, where a negative length means NULL.
    pub fn value(&mut self) -> Option<&'a [u8]> {
        usize::try_from(self.u32().cast_signed()).ok().map(|length| self.bytes(length))
    }
}

/// The parts of an ErrorResponse or NoticeResponse that the gateway uses.
#[derive(Default)]
pub struct Report<'a> {
    pub severity: &'a [u8],
    pub sqlstate: &'a [u8],
    pub message: &'a [u8],
}

impl<'a> Report<'a> {
    pub fn read(body: &'a [u8]) -> Self {
        let (mut reader, mut report) = (Reader(body), Self::default());
        loop {
            match (reader.u8(), reader.string()) {
                (0, _) => return report,
                // Unlike `S`, this one is never translated.
                (b'V', text) => report.severity = text,
                (b'C', text) => report.sqlstate = text,
                (b'M', text) => report.message = text,
                _ => {}
            }
        }
    }
}

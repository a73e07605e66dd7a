//! Recognises a credential in prose: by its provider's format, or because it looks random.

use std::sync::LazyLock;

use regex::Regex;

const FORMATS: &[(&str, &str)] = &[
    ("a GitHub token", r"\b(gh[pousr]_|github_pat_)(?<body>[A-Za-z0-9_]{30,})"),
    ("a GitLab token", r"\bgl(pat|dt|rt|ptt)-(?<body>[A-Za-z0-9_-]{20,})"),
    ("a Slack token", r"\b(xox[abeprs]|xapp|xwfp)-(?<body>[0-9][A-Za-z0-9-]{15,})"),
    ("a Slack webhook", r"hooks\.slack\.com/services/[A-Z0-9]+/[A-Z0-9]+/(?<body>[A-Za-z0-9]{20,})"),
    ("a Stripe key", r"\b([sr]k_(live|test)|whsec)_(?<body>[A-Za-z0-9]{16,})"),
    ("an AWS access key", r"\b(AKIA|ASIA)(?<body>[A-Z0-9]{16})\b"),
    ("a Google key", r"\b(AIza|GOCSPX-|ya29\.)(?<body>[A-Za-z0-9_-]{28,})"),
    (
        "an OpenAI or Anthropic key",
        r"\bsk-((proj|svcacct|admin|ant)-|[A-Za-z0-9]{12})(?<body>[A-Za-z0-9_-]{20,})",
    ),
    (
        "a package registry's token",
        r"\b(npm_[A-Za-z0-9]{16}|hf_[A-Za-z0-9]{14}|pypi-AgE)(?<body>[A-Za-z0-9_-]{20,})",
    ),
    ("a SendGrid key", r"\bSG\.[A-Za-z0-9_-]{22}\.(?<body>[A-Za-z0-9_-]{43})"),
    ("a Recant key", r"\brecant_(?<body>[0-9a-f]{64})"),
    ("a signed web token", r"\beyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.(?<body>[A-Za-z0-9_-]{16,})"),
    ("a private key", r"(?<body>-----BEGIN [A-Z ]*PRIVATE KEY|AGE-SECRET-KEY-[A-Z0-9-]{50,})"),
    ("a URL with a password", r"://[^\s/:@]*:(?<body>[^\s/@${<\[]*[0-9][^\s/@]*)@"),
    // Alone, these would be a digest or a UUID.
    (
        "what is called a key",
        r#"(?i)(api[ _-]?key|secret|token|password|bearer)( is)?[ "':=]{1,5}(?<body>[0-9a-f][0-9a-f-]{31,})\b"#,
    ),
];

const SHORTEST_RANDOM: usize = 20;

struct Patterns {
    formats: Vec<(&'static str, Regex)>,
    /// What is random and no secret, and else a candidate.
    word: Regex,
    syllable: Regex,
}

static PATTERNS: LazyLock<Result<Patterns, regex::Error>> = LazyLock::new(|| {
    let formats = FORMATS.iter().map(|(kind, pattern)| Ok((*kind, ascii(pattern)?)));
    let harmless = [
        // A URL up to its query, a digest that says what it is, and a public key.
        r"[a-z]+://[!-~&&[^?#]]*",
        r"(?i:sha-?[0-9]{1,3}|md5|h1)[-:=][A-Za-z0-9+/_=-]+",
        r"ssh-[a-z0-9]+ AAAA[A-Za-z0-9+/]+",
        // An object's id, as in `ch_3Mml…`, and a ULID.
        r"\b[a-z]{2,8}_[A-Za-z0-9]{1,27}\b",
        r"\b[0-7][0-9A-HJKMNP-TV-Z]{25}\b",
    ];
    Ok(Patterns {
        formats: formats.collect::<Result<_, _>>()?,
        word: ascii(&format!("{}|(?<candidate>[A-Za-z0-9+/_-]+)", harmless.join("|")))?,
        syllable: ascii("[A-Z]?[a-z]+|[A-Z]+|[0-9]+")?,
    })
});

/// An ASCII word boundary is many times quicker to find.
fn ascii(pattern: &str) -> Result<Regex, regex::Error> {
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)"))
}

/// Where a credential starts, and what it seems to be.
pub fn find(text: &str) -> Option<(usize, &'static str)> {
    let Ok(patterns) = &*PATTERNS else { return Some((0, "what cannot be checked for credentials")) };
    let formatted = patterns.formats.iter().find_map(|(kind, format)| {
        let mut bodies = format.captures_iter(text).filter_map(|found| found.name("body"));
        bodies.find(|body| !is_placeholder(body.as_str())).map(|body| (body.start(), *kind))
    });
    formatted.or_else(|| {
        let mut words = patterns.word.captures_iter(text).filter_map(|found| found.name("candidate"));
        let random = words.find(|word| patterns.is_random(word.as_str()))?;
        Some((random.start(), "what looks like a random token"))
    })
}

/// As in `ghp_xxxxxxxx…`.
fn is_placeholder(body: &str) -> bool {
    body.bytes().all(|byte| b"xX0-_".contains(&byte))
}

impl Patterns {
    /// A name changes between capitals, small letters and digits once a word. Chance does so every
    /// other character, and seldom spells what can be pronounced.
    fn is_random(&self, word: &str) -> bool {
        let is_hex = |part: &&str| part.trim_start_matches("0x").bytes().all(|byte| byte.is_ascii_hexdigit());
        let parts: Vec<&str> = word.split(['+', '/', '_', '-']).filter(|part| !is_hex(part)).collect();
        let length: usize = parts.iter().map(|part| part.len()).sum();
        if length < SHORTEST_RANDOM || parts.iter().all(|part| part.len() < 12) {
            return false;
        }
        let runs: Vec<&str> =
            parts.iter().flat_map(|part| self.syllable.find_iter(part)).map(|run| run.as_str()).collect();
        let spoken: usize = runs.iter().filter(|run| can_be_said(run)).map(|run| run.len()).sum();
        let digits = runs.iter().filter(|run| run.len() >= 4 && run.starts_with(char::is_numeric));
        let changes = runs.len() - parts.len();
        5 * changes >= length && 2 * (spoken + digits.map(|run| run.len()).sum::<usize>()) <= length + 1
    }
}

fn can_be_said(run: &str) -> bool {
    let is_vowel = |c: char| "aeiouy".contains(c.to_ascii_lowercase());
    let is_rare = |c: char| "jqxz".contains(c.to_ascii_lowercase());
    run.len() >= 3
        && run.contains(is_vowel)
        && run.split(is_vowel).all(|consonants| consonants.len() <= 4)
        && 5 * run.matches(is_rare).count() <= run.len()
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;

    use super::*;

    const LOWER: &str = "abcdefghijklmnopqrstuvwxyz0123456789";

    fn random(dice: &mut StdRng, alphabet: &str, length: usize) -> String {
        (0..length).map(|_| char::from(*alphabet.as_bytes().choose(dice).unwrap())).collect()
    }

    fn base62() -> String {
        LOWER.to_owned() + &LOWER[..26].to_uppercase()
    }

    #[test]
    fn known_formats_are_named() {
        let mut dice = StdRng::seed_from_u64(1);
        let (mixed, hex) = (random(&mut dice, &base62(), 40), random(&mut dice, "0123456789abcdef", 64));
        for (token, kind) in [
            (format!("ghp_{mixed}"), "GitHub"),
            (format!("github_pat_{mixed}_{mixed}"), "GitHub"),
            (format!("xoxb-1234-5678-{mixed}"), "Slack"),
            (format!("rk_live_{}", &mixed[..24]), "Stripe"),
            (format!("AKIA{}", mixed[..16].to_uppercase()), "AWS"),
            (format!("sk-ant-api03-{mixed}"), "Anthropic"),
            (format!("recant_{hex}"), "Recant"),
            (format!("eyJ{mixed}.eyJ{mixed}.{mixed}"), "web token"),
            (format!("-----BEGIN OPENSSH {} KEY-----", "PRIVATE"), "private key"),
            ("postgres://app:hunter2@db/shop".to_owned(), "password"),
            (format!("API key: {}", &hex[..32]), "called a key"),
            (format!("https://api.example.com/v1?key={mixed}"), "random"),
        ] {
            let found = find(&format!("Use `{token}` for this.")).map(|(_, kind)| kind);
            assert!(found.is_some_and(|found| found.contains(kind)), "{token}: {found:?}");
        }
    }

    #[test]
    fn most_random_tokens_are_found() {
        let mut dice = StdRng::seed_from_u64(2);
        for (alphabet, length, least) in [
            (base62(), 24, 900),
            (base62(), 32, 950),
            (base62() + "+/", 40, 950),
            (LOWER.to_owned(), 32, 800),
        ] {
            let found = (0..1000).filter(|_| find(&random(&mut dice, &alphabet, length)).is_some()).count();
            assert!(found >= least, "{found} of 1,000 tokens of {length} from {alphabet}");
        }
    }

    #[test]
    fn ids_digests_urls_and_names_are_left_alone() {
        for text in [
            "The order 3f2504e0-4f89-41d3-9a0c-0305e82c3301 or ORDER-3F2504E0-4F89-41D3-9A0C-0305E82C3301",
            "commit 2fd4e1c67a2d28fced849ee1bb76e7391b93eb12, 0x52908400098527886E0F7030069857D2E4169EE7",
            "sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU= SHA256:47DEQpj8HBSaTImW5JCeuQeRkm5NMpJWZG3hSuFU",
            "See https://docs.example.com/d/1kQz9Xv7LmB2pRt5YwC8nHs3JdF6gUa0Ei4oZ/edit?usp=sharing",
            "AbstractSingletonProxyFactoryBean getEC2InstanceIAMRoleByIdV2 XMLHttpRequestEventTarget",
            "list_pull_request_review_comments_v2 AWS_S3_BUCKET_V4_SIGNATURE_ENABLED x86_64-unknown-linux-gnu",
            "a charge such as ch_3MqLx7Kd9IwHu2ix0snN5B1z, or 01ARZ3NDEKTSV4RRFFQ69G5FAV",
            "/repos/{owner}/{repo}/issues src/main/java/com/example/i18n/Utf8ToUtf16Converter 20260301T091200Z",
            "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx, postgres://USER:PASSWORD@HOST:5432/shop",
            "Donaudampfschifffahrtsgesellschaft sk-learn-compatible-estimator-for-this",
            recant_rules::STARTER,
        ] {
            assert_eq!(find(text).map(|(at, kind)| (&text[at..], kind)), None);
        }
    }
}

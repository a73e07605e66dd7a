use super::*;

/// Kinds, then `r:` tables only read, `w:` tables written and `f:` functions.
fn told(statement: &Classified) -> String {
    let Facts { kinds, tables, written, functions, unbounded } = &statement.facts;
    assert!(written.iter().all(|table| tables.contains(table)));
    let read = tables.iter().filter(|table| !written.contains(table));
    let words = (kinds.iter().map(|kind| kind.name().to_owned()))
        .chain(read.map(|name| format!("r:{name}")))
        .chain(written.iter().map(|name| format!("w:{name}")))
        .chain(functions.iter().map(|name| format!("f:{name}")))
        .chain(unbounded.then(|| "unbounded".to_owned()))
        .chain(statement.prepares.iter().map(|name| format!("prepares:{name}")))
        .chain(statement.executes.iter().map(|name| format!("executes:{name}")));
    words.collect::<Vec<_>>().join(" ")
}

/// In an empty node's JSON, the fields that can hold other nodes are those that are null or a list.
pub fn has_no_other_children<T>(_: fn(&'static T) -> pg_query::NodeRef<'static>, listed: &[&str])
where
    T: Default + serde::Serialize,
{
    let (name, empty) = (std::any::type_name::<T>(), serde_json::to_value(T::default()).unwrap());
    for (field, value) in empty.as_object().unwrap() {
        let holds_nodes = (value.is_null() || value.is_array()) && !name.ends_with("AConst");
        assert_eq!(holds_nodes, listed.contains(&field.as_str()), "{name}.{field}");
    }
}

fn cases() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("cases.sql").lines().filter_map(|line| line.split_once(" --> "))
}

fn tell(text: &str) -> String {
    classify(text).iter().map(told).collect::<Vec<_>>().join("; ")
}

#[test]
fn each_statement_in_the_table_is_classified_as_it_says() {
    let wrong: Vec<_> = (cases().filter(|(sql, wanted)| tell(sql) != *wanted))
        .map(|(sql, _)| format!("{sql} --> {}", tell(sql)))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(cases().count() > 100);
}

#[test]
fn empty_text_has_no_statements_and_unreadable_text_has_one() {
    for text in ["", " ;; ", "-- DROP TABLE t", "/* a */"] {
        assert_eq!(classify(text), [], "{text}");
    }
    for text in ["SELEC 1", "SELECT 1; DROP 'open", "SELECT 1\0; DROP TABLE t"] {
        assert_eq!(classify(text), [Classified::unknown()], "{text}");
    }
}

#[test]
fn only_plain_reads_and_writes_may_run_again() {
    let may = "SELECT f(); INSERT INTO t VALUES (1); UPDATE t SET a = 1; DELETE FROM t; EXECUTE p; \
               MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE";
    let may_not =
        "DO ''; CALL p(); COPY t FROM STDIN; COMMIT; SELECT 1 INTO t; PREPARE p AS SELECT 1; TRUNCATE t";
    assert_eq!(classify(may).iter().map(|one| one.is_rerunnable).collect::<Vec<_>>(), [true; 6]);
    assert_eq!(classify(may_not).iter().map(|one| one.is_rerunnable).collect::<Vec<_>>(), [false; 7]);
}

#[test]
fn depth_never_overflows_the_stack_of_a_worker() {
    let nestings = [("1 + ", ""), ("f(", ")"), ("(SELECT ", ")"), ("1 UNION SELECT ", ""), ("ARRAY[", "]")];
    let worker = std::thread::Builder::new().stack_size(2 << 20).spawn(move || {
        for (before, after) in nestings {
            let nested = |depth| format!("SELECT {}1{}", before.repeat(depth), after.repeat(depth));
            assert!(tell(&nested(14)).starts_with("read"), "{before}");
            for depth in [30, 45, 90] {
                shape(&nested(depth));
            }
            assert_eq!(tell(&format!("{}; DROP ROLE ann", nested(200))), "unknown; server", "{before}");
            assert_eq!(tell(&nested(50_000)), "unknown", "{before}");
        }
    });
    worker.unwrap().join().unwrap();
}

#[test]
fn a_bulk_insert_is_read_to_its_last_row() {
    let rows: String =
        (0..40_000).map(|n| format!("({n}, -1.5, 'text {n}'::text, NULL, now()),\n")).collect();
    let insert = |last| format!("INSERT INTO t VALUES {rows} (0, 0, {last}, 1, now()), (1, 1, '', 1, now())");
    assert_eq!(tell(&insert("pg_read_file('a')")), "insert server w:t f:now f:pg_read_file");

    let ids: String = (0..20_000).map(|n| format!("{n}, ")).collect();
    assert_eq!(tell(&format!("DELETE FROM t WHERE id IN ({ids} f()); COMMIT")), "delete w:t f:f; session");
    let settings = "(set_config('a.b', '', true)), ".repeat(2_000);
    assert_eq!(
        tell(&format!("VALUES {settings} (set_config('recant.tag', '', true))")),
        "read unknown f:set_config"
    );
    assert_eq!(tell(&format!("SELECT '{}'", "a".repeat(MAX_TEXT))), "unknown");
    assert_eq!(tell(&format!("SELECT {}1", "a, ".repeat(MAX_TOKENS / 2))), "unknown");
}

#[test]
fn abridging_changes_no_fact() {
    let lists = [
        "INSERT INTO t VALUES (1, ARRAY[1, 2]), /* a */ (2, ARRAY[3]), (3, ARRAY[f()]), (4, ARRAY[f()]) RETURNING 1",
        "SELECT 1 IN (SELECT 1 FROM a, b, b), (1, 2) IN ((1, 2), (3, 4), (5, g())) FROM (VALUES (1), (2)) v, u",
        "MERGE INTO t USING u ON true WHEN NOT MATCHED THEN INSERT VALUES (1, 2) RETURNING (1), (2)",
        "CREATE TABLE p PARTITION OF t FOR VALUES IN (1, 2, 3); SELECT values, values, position('a' IN b) FROM t",
    ];
    for sql in cases().map(|(sql, _)| sql).chain(lists) {
        assert_eq!(tell(&shape::abridge(sql, MAX_TOKENS).unwrap()), tell(sql), "{sql}");
    }
}

#[test]
fn a_shape_ignores_constants_spelling_and_the_length_of_lists() {
    for (one, other) in [
        ("UPDATE t SET a = 1 WHERE b = 'x'", "update T /* again */ set A=-2.5\nwhere b = $1; -- done"),
        ("DELETE FROM t WHERE id IN (1)", "DELETE FROM t WHERE id IN (1, 2, -3)"),
        ("SELECT ARRAY[1::int] FROM t", "SELECT ARRAY[$1::int, $2::int] FROM t"),
        ("INSERT INTO t VALUES (1, now())", "INSERT INTO t VALUES (NULL, now()), (true, now())"),
        ("INSERT INTO t VALUES (1) RETURNING a, a", "INSERT INTO t VALUES (1), (2) RETURNING a, a"),
    ] {
        assert_eq!(shape(one), shape(other), "{one}");
    }
}

#[test]
fn any_other_difference_is_another_shape() {
    let texts = [
        "DELETE FROM t",
        "DELETE FROM \"T\"",
        "DELETE FROM s.t",
        "DELETE FROM t_2024",
        "DELETE FROM t_2025",
        "DELETE FROM U&\"\\0061\"",
        "DELETE FROM U&\"\\0062\"",
        "DELETE FROM t WHERE a = 1",
        "DELETE FROM t WHERE a <> 1",
        "DELETE FROM t WHERE a ~ '1'",
        "DELETE FROM t WHERE a !~ '1'",
        "DELETE FROM t WHERE a IS NULL",
        "DELETE FROM t WHERE a IS TRUE",
        "UPDATE t SET a = a - 1",
        "UPDATE t SET a = a + 1",
        "INSERT INTO t VALUES (1)",
        "INSERT INTO t VALUES (1, 1)",
        "INSERT INTO t VALUES (1), (f())",
        "DO $$ BEGIN DELETE FROM a; END $$",
        "DO $$ BEGIN DELETE FROM b; END $$",
        "CALL p(1)",
        "CALL p(2)",
        "ALTER TABLE t ALTER a TYPE varchar(10)",
        "ALTER TABLE t ALTER a TYPE varchar(1)",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT query_to_xml('SELECT f()', true, true, '')",
        "not SQL 1",
        "not SQL 2",
    ];
    let mut seen = std::collections::HashMap::new();
    for text in texts {
        assert_eq!(seen.insert(shape(text), text), None, "{text}");
    }
}

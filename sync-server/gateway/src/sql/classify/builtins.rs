//! The functions, settings and tables whose names alone say something.

use std::collections::HashMap;
use std::sync::LazyLock;

use recant_shared::gate::Kind;

/// Recant's schema, its publication, and the prefix of its settings.
pub const RECANT: &str = "recant";
pub const SET_CONFIG: &str = "set_config";

const SERVER: &str = "\
    dblink dblink_connect dblink_connect_u dblink_exec dblink_open dblink_send_query lo_export lo_import \
    pg_backup_start pg_backup_stop pg_cancel_backend pg_create_restore_point pg_file_rename pg_file_sync \
    pg_file_unlink pg_file_write pg_log_backend_memory_contexts pg_logdir_ls pg_ls_archive_statusdir \
    pg_ls_dir pg_ls_logdir pg_ls_logicalmapdir pg_ls_logicalsnapdir pg_ls_replslotdir pg_ls_summariesdir \
    pg_ls_tmpdir pg_ls_waldir pg_promote pg_read_binary_file pg_read_file pg_read_file_old pg_reload_conf \
    pg_rotate_logfile pg_start_backup pg_stat_file pg_stat_reset_shared pg_stop_backup pg_switch_wal \
    pg_terminate_backend pg_wal_replay_pause pg_wal_replay_resume";

const TAMPER: &str = "\
    pg_copy_logical_replication_slot pg_copy_physical_replication_slot pg_create_logical_replication_slot \
    pg_create_physical_replication_slot pg_drop_replication_slot pg_logical_emit_message \
    pg_logical_slot_get_binary_changes pg_logical_slot_get_changes pg_logical_slot_peek_binary_changes \
    pg_logical_slot_peek_changes pg_replication_origin_advance pg_replication_origin_create \
    pg_replication_origin_drop pg_replication_origin_session_setup pg_replication_origin_xact_setup \
    pg_replication_slot_advance";

/// These run SQL from a string, or write large objects, which are not rows and cannot be counted.
const UNKNOWN: &str = "\
    connectby crosstab crosstab2 crosstab3 crosstab4 lo_creat lo_create lo_from_bytea lo_put lo_truncate \
    lo_truncate64 lo_unlink lowrite query_to_xml query_to_xml_and_xmlschema query_to_xmlschema ts_rewrite \
    ts_stat xpath_table";

const MAINTENANCE: &str = "\
    pg_notify pg_stat_reset pg_stat_reset_single_function_counters pg_stat_reset_single_table_counters \
    pg_stat_statements_reset setval";

/// Extensions and languages whose purpose is to reach files, programs or other servers.
const OUTSIDE: &str = "\
    adminpack c dblink file_fdw http internal pg_cron pg_net plperlu plpython2u plpython3u plpythonu plsh \
    pltclu postgres_fdw";

/// A prefix would not do: applications have tables such as `pg_search_documents`.
const CATALOGS: &str = "\
    pg_aggregate pg_am pg_amop pg_amproc pg_attrdef pg_attribute pg_auth_members pg_authid pg_cast \
    pg_class pg_collation pg_constraint pg_conversion pg_database pg_db_role_setting pg_default_acl \
    pg_depend pg_description pg_enum pg_event_trigger pg_extension pg_foreign_data_wrapper \
    pg_foreign_server pg_foreign_table pg_index pg_inherits pg_init_privs pg_language pg_largeobject \
    pg_largeobject_metadata pg_namespace pg_opclass pg_operator pg_opfamily pg_parameter_acl \
    pg_partitioned_table pg_policy pg_proc pg_publication pg_publication_namespace pg_publication_rel \
    pg_range pg_replication_origin pg_rewrite pg_seclabel pg_sequence pg_settings pg_shdepend \
    pg_shdescription pg_shseclabel pg_statistic pg_statistic_ext pg_statistic_ext_data pg_subscription \
    pg_subscription_rel pg_tablespace pg_transform pg_trigger pg_ts_config pg_ts_config_map pg_ts_dict \
    pg_ts_parser pg_ts_template pg_type pg_user_mapping";

/// In the other encodings that a client may use, a byte of a character can look like a backslash.
const SAFE_ENCODINGS: [&str; 9] =
    ["utf8", "unicode", "sqlascii", "latin", "iso8859", "euc", "koi8", "win125", "windows125"];

pub fn function(name: &str) -> Option<Kind> {
    static KINDS: LazyLock<HashMap<&str, Kind>> = LazyLock::new(|| {
        [
            (SERVER, Kind::Server),
            (TAMPER, Kind::Tamper),
            (UNKNOWN, Kind::Unknown),
            (MAINTENANCE, Kind::Maintenance),
        ]
        .into_iter()
        .flat_map(|(names, kind)| names.split(' ').map(move |name| (name, kind)))
        .collect()
    });
    KINDS.get(name).copied()
}

pub fn reaches_outside(extension_or_language: &str) -> bool {
    is_among(OUTSIDE, extension_or_language)
}

/// Whether writing to this table is tampering.
pub fn is_protected(schema: &str, table: &str) -> bool {
    schema == RECANT
        || schema == "pg_catalog"
        || (schema.is_empty() && table.starts_with("pg_") && is_among(CATALOGS, table))
}

pub fn is_recants_trigger(name: &str) -> bool {
    name.trim_start_matches('_').starts_with("recant_")
}

/// What giving a setting this value amounts to. The value is absent when it is not a constant.
pub fn setting(name: &str, value: Option<&str>) -> Option<Kind> {
    let name = name.to_ascii_lowercase();
    let value = value.map(str::to_ascii_lowercase);
    let unless = |is_harmless: fn(&str) -> bool, kind| match &value {
        Some(value) => (!is_harmless(value)).then_some(kind),
        None => Some(if kind == Kind::Tamper { Kind::Unknown } else { kind }),
    };
    match name.as_str() {
        "transaction_read_only" | "default_transaction_read_only" => unless(is_on, Kind::ReadWrite),
        "standard_conforming_strings" | "event_triggers" => unless(is_on, Kind::Tamper),
        "client_encoding" => unless(is_safe_encoding, Kind::Tamper),
        "session_replication_role" => unless(|role| role != "replica", Kind::Tamper),
        // Recant's objects could then be named without their schema.
        "search_path" => {
            value?.split(',').any(|schema| schema.trim().trim_matches('"') == RECANT).then_some(Kind::Tamper)
        }
        _ => reset(&name),
    }
}

/// A reset gives back what the connection started with, except in the case of a transaction's mode.
pub fn reset(name: &str) -> Option<Kind> {
    let name = name.to_ascii_lowercase();
    match name.split_once('.') {
        Some((RECANT, _)) => Some(Kind::Tamper),
        _ => (name == "transaction_read_only").then_some(Kind::ReadWrite),
    }
}

fn is_on(value: &str) -> bool {
    matches!(value, "on" | "1")
        || (!value.is_empty() && ("true".starts_with(value) || "yes".starts_with(value)))
}

/// Postgres ignores punctuation in the name of an encoding.
fn is_safe_encoding(name: &str) -> bool {
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
    SAFE_ENCODINGS.iter().any(|family| name.starts_with(family))
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

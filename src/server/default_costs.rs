//! Each version's costs on the machine that the recordings were made on, a shared AMD EPYC core.
//! `sim calibrate` measures them on another.

use super::Costs;

pub(super) const REDIS_5_0: Costs = Costs {
    round_trip_ns: 5000,
    command_ns: 800,
    write_ns: 400,
    element_write_ns: 260,
    key_check_ns: 400,
    bucket_check_ns: 60,
    key_delete_ns: 1050,
    free_ns: 40,
    element_free_ns: 55,
    key_rehash_ns: 280,
    bucket_rehash_ns: 4,
    tick_delay_ns: 150_000,
    pace_spread_percent: 20,
    notify_ns: 480,
    timer_set_ns: 20,
    timer_clear_ns: 710,
    timer_bytes: 48,
    index_insert_ns: 110,
    index_remove_ns: 260,
    index_bytes: 31,
    wheel_link_ns: 13,
    wheel_unlink_ns: 26,
    wheel_turn_ns: 170,
    wheel_bytes: 24,
    guided_note_ns: 6,
    guided_visit_ns: 205,
    guided_line_ns: 8,
    guided_copy_ns: 2,
    defrag_check_ns: 320,
    defrag_move_ns: 280,
    purge_delay_ns: 1_500_000_000,
    fork_mib_ns: 30_000,
    save_item_ns: 810,
    save_kib_ns: 1700,
    load_item_ns: 890,
    restart_ns: 10_000_000,
    empty_server_bytes: 890_000,
    empty_waste_bytes: 300_000,
    process_bytes: 8_500_000,
    child_bytes: 700_000,
    cluster_bytes: 730_000,
    client_bytes: 50_000,
    command_histogram_bytes: 0,
};

pub(super) const REDIS_6_2: Costs = Costs {
    key_check_ns: 120,
    bucket_check_ns: 5,
    key_delete_ns: 650,
    empty_server_bytes: 910_000,
    ..REDIS_5_0
};

pub(super) const REDIS_7_0: Costs = Costs {
    purge_delay_ns: 0,
    empty_server_bytes: 949_000,
    process_bytes: 9_900_000,
    client_bytes: 22_800,
    command_histogram_bytes: 24_688,
    ..REDIS_6_2
};

/// In SCAN order each bucket is a cache miss.
pub(super) const REDIS_7_2: Costs = Costs {
    key_check_ns: 150,
    bucket_check_ns: 170,
    key_delete_ns: 760,
    free_ns: 25,
    empty_server_bytes: 939_000,
    ..REDIS_7_0
};

pub(super) const REDIS_7_4: Costs = Costs {
    key_delete_ns: 810,
    empty_waste_bytes: 800_000,
    process_bytes: 10_100_000,
    empty_server_bytes: 1_022_000,
    cluster_bytes: 1_590_000,
    ..REDIS_7_2
};

pub(super) const REDIS_8_8: Costs = Costs {
    bucket_check_ns: 40,
    key_delete_ns: 570,
    free_ns: 220,
    command_ns: 500,
    element_free_ns: 123,
    notify_ns: 340,
    save_item_ns: 700,
    load_item_ns: 1240,
    empty_server_bytes: 784_000,
    defrag_check_ns: 790,
    empty_waste_bytes: 2_500_000,
    process_bytes: 8_900_000,
    client_bytes: 2800,
    ..REDIS_7_4
};

pub(super) const VALKEY_9_1: Costs = Costs {
    key_check_ns: 100,
    bucket_check_ns: 60,
    key_delete_ns: 320,
    free_ns: 190,
    command_ns: 520,
    save_item_ns: 370,
    load_item_ns: 820,
    key_rehash_ns: 100,
    bucket_rehash_ns: 25,
    empty_server_bytes: 955_000,
    defrag_check_ns: 690,
    empty_waste_bytes: 400_000,
    process_bytes: 10_500_000,
    cluster_bytes: 1_870_000,
    client_bytes: 1800,
    ..REDIS_7_4
};

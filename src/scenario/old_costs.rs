//! Converts the costs that release 0.1.0 measured, in a cost file or copied into `run.json`.
//!
//! Its `empty_server_bytes` included the latency histograms of the two commands that calibration
//! runs, GET and SET. The model now adds `command_histogram_bytes` for each command that has run.

use serde_json::Value;

use crate::server::Version;
use crate::units::parse_count;
use crate::workload::spec::scalar;

const CALIBRATION_COMMANDS: u64 = 2;

/// `sim calibrate` writes every cost, which tells its output from a few costs written by hand.
const COSTS_OF_0_1_0: &str = "round_trip_ns command_ns write_ns element_write_ns key_check_ns \
    bucket_check_ns key_delete_ns free_ns element_free_ns key_rehash_ns bucket_rehash_ns \
    tick_delay_ns pace_spread_percent notify_ns timer_set_ns timer_clear_ns timer_bytes \
    index_insert_ns index_remove_ns index_bytes fork_mib_ns save_item_ns load_item_ns restart_ns \
    empty_server_bytes cluster_bytes client_bytes";

/// Takes the histograms out of a scenario's `empty_server_bytes`, if its costs are those of 0.1.0.
/// It adds `command_histogram_bytes`, so a second call changes nothing.
pub(super) fn upgrade(scenario: &mut Value) {
    let costs = &scenario["costs"];
    let is_old = COSTS_OF_0_1_0.split(' ').all(|name| costs.get(name).is_some())
        && costs.get("command_histogram_bytes").is_none();
    let empty = scalar(&costs["empty_server_bytes"]).and_then(|text| parse_count(&text));
    let (true, Ok(empty)) = (is_old, empty) else { return };

    // Without a version, the costs were set by hand and already stand for all fixed memory.
    let version = scenario["calibrated_for"].as_str().and_then(|it| it.parse::<Version>().ok());
    let histogram = version.map_or(0, |version| version.profile().costs.command_histogram_bytes);
    let costs = &mut scenario["costs"];
    costs["empty_server_bytes"] = empty.saturating_sub(CALIBRATION_COMMANDS * histogram).into();
    costs["command_histogram_bytes"] = histogram.into();
}

//! The command line.

mod advise;
mod calibrate;
mod capture;
mod check;
mod completions;
mod curve;
mod init;
mod list;
mod merge;
mod out_of_memory;
mod plot;
mod progress;
mod run;
mod scenario_options;
mod schema;
mod terminal;
mod tune;
mod verify;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand};

pub use self::out_of_memory::ExitingAllocator;
use crate::Error;

const EXAMPLES: &str = "\
Examples:
  sim --scenario mass_expiry                    compare ways to expire a million keys
  sim --scenario cold_keys --sweep hz=1,10,100  compare settings
  sim capture redis://host:6379 --out mine      take what is needed from a live server
  sim --scenario mine/scenario.json             forecast what that server will do
  sim advise --scenario mine/scenario.json      find out what to change about it
  sim --dump dump.rdb --ttl 'session:*=1h'      try a TTL for one key pattern
  sim --trace monitor.log --config redis.conf   replay your own traffic
  sim curve --trace monitor.log                 see what hit rate each memory limit gives
  sim init mine.json                            start a scenario of your own

Exit status: 0 done; 1 a check, goal or verification failed; 2 bad input or usage;
3 could not write a file, start a process or reach a server.";

/// Predict what a Redis or Valkey server does with expiring keys and limited memory.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, max_term_width = 100)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    job: Option<CliCommand>,
    #[command(flatten)]
    run: run::RunOptions,
}

#[derive(Subcommand)]
enum CliCommand {
    Capture(capture::CaptureOptions),
    Advise(advise::AdviseOptions),
    Curve(curve::CurveOptions),
    Tune(tune::TuneOptions),
    List(list::ListOptions),
    Init(init::InitOptions),
    Check(check::CheckOptions),
    Plot(plot::PlotOptions),
    Merge(merge::MergeOptions),
    Verify(verify::VerifyOptions),
    Calibrate(calibrate::CalibrateOptions),
    Schema(schema::SchemaOptions),
    Completions(completions::CompletionsOptions),
}

/// How a job that ran to its end came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Passed,
    Failed,
}

/// Does what the process's arguments ask, and gives its exit status.
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|mut error| {
        if error.kind() == ErrorKind::InvalidSubcommand {
            let tip = "to run a scenario, write `sim --scenario NAME`";
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        capture::hide_passwords(&mut error);
        error.exit()
    });
    out_of_memory::watch();
    // SAFETY: ignoring a signal runs no code. A write past `ulimit -f` then fails like any other,
    // where the signal would end the process and leave half a file.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let outcome = match cli.job {
        None => cli.run.execute(),
        Some(CliCommand::Advise(job)) => job.execute(),
        Some(CliCommand::Capture(job)) => job.execute(),
        Some(CliCommand::Check(job)) => job.execute(),
        Some(CliCommand::Curve(job)) => job.execute(),
        Some(CliCommand::Tune(job)) => job.execute(),
        Some(CliCommand::Verify(job)) => job.execute(),
        Some(CliCommand::Calibrate(job)) => job.execute(),
        Some(CliCommand::Plot(job)) => job.execute(),
        Some(CliCommand::Merge(job)) => job.execute(),
        Some(CliCommand::Init(job)) => job.execute(),
        Some(CliCommand::List(job)) => job.execute(),
        Some(CliCommand::Schema(job)) => job.execute(),
        Some(CliCommand::Completions(job)) => job.execute(),
    };
    ExitCode::from(match outcome {
        Ok(Verdict::Passed) => 0,
        Ok(Verdict::Failed) => 1,
        Err(error) => {
            terminal::error(&error);
            if matches!(error, Error::Input(_)) { 2 } else { 3 }
        }
    })
}

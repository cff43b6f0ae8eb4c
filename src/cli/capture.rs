//! `sim capture`.

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, process};

use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::progress::ProgressDisplay;
use super::{Verdict, terminal};
use crate::capture::{Folder, Job, Login, Progress, Target, TlsOptions};
use crate::files::remove_temporaries;
use crate::units::{HOUR, SECOND, parse_span};
use crate::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  sim capture redis://cache:6379 --out mine                      take INFO and a sample of keys
  sim capture redis://cache:6379 --out mine --monitor 60s --rdb  take the traffic and all keys too
  REDISCLI_AUTH=... sim capture rediss://cache:6380 --user ops --cacert ca.pem --out mine

It only reads. DIR holds no password, no value and no key name beyond the patterns.";

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Take what a forecast needs from a live server or cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CaptureOptions {
    /// Connect to redis://[[USER]:PASSWORD@]HOST[:PORT], rediss://... for TLS, or unix:///PATH. Any
    /// node of a cluster will do
    url: String,
    /// Write to this folder, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Also capture the commands for this long, such as 60s. MONITOR slows a busy server
    #[arg(long, value_name = "SPAN", value_parser = capture_length)]
    monitor: Option<Duration>,
    /// Take all keys from a dump, in place of a sample. The server forks
    #[arg(long)]
    rdb: bool,
    /// Log in as this ACL user
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Log in with this password. Set REDISCLI_AUTH instead to hide it from this machine's users
    #[arg(long, short = 'a', alias = "password", value_name = "PASSWORD")]
    #[arg(allow_hyphen_values = true)]
    pass: Option<String>,
    #[command(flatten)]
    tls: TlsOptions,
}

impl CaptureOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let login = Login {
            user: self.user.map(String::into_bytes),
            password: self.pass.map(String::into_bytes),
        };
        let from_environment = env::var_os("REDISCLI_AUTH").filter(|it| !it.is_empty());
        let target =
            Target::new(&self.url, login, from_environment.map(|it| it.into_vec()), &self.tls)?;
        let folder = Folder::prepare(&self.out)?;
        ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Relaxed) {
                remove_temporaries();
                process::exit(128 + libc::SIGINT);
            }
        })
        .map_err(|cause| Error::System(format!("cannot watch for Ctrl-C: {cause}")))?;
        let job = Job {
            target,
            monitor: self.monitor,
            rdb: self.rdb,
            interrupted: &INTERRUPTED,
            note: &|text| terminal::note(text),
            progress: &|label| -> Progress {
                let display = ProgressDisplay::new(label);
                Box::new(move |done| display.set(done))
            },
        };
        job.plan().into_iter().for_each(terminal::note);
        job.run(&folder)?.into_iter().try_for_each(terminal::print)?;
        let scenario = folder.scenario().display().to_string();
        terminal::print(format!(
            "\n{} holds no password, no value and no key name beyond the patterns. Next:\n  \
             sim --scenario {}",
            self.out.display(),
            shlex::try_quote(&scenario).unwrap_or_default()
        ))?;
        Ok(Verdict::Passed)
    }
}

/// The error does not repeat the text, which may be a misplaced URL.
fn capture_length(text: &str) -> Result<Duration, &'static str> {
    let span = parse_span(text).ok().filter(|span| (SECOND..=HOUR).contains(span));
    span.map(Duration::from_nanos).ok_or("give a span from 1s to 1h, such as 60s")
}

/// Takes the user's words out of a usage error, if one of them may be a password.
pub(super) fn hide_passwords(error: &mut clap::Error) {
    let is_risky = |word: &str| word == "capture" || word.contains("://");
    if !env::args_os().any(|word| is_risky(&word.to_string_lossy())) {
        return;
    }
    let context = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => ContextKind::InvalidValue,
    };
    let Some(ContextValue::String(word)) = error.get(context) else { return };
    let is_option =
        word.starts_with('-') && word.chars().all(|it| it == '-' || it.is_ascii_lowercase());
    if !word.is_empty() && !is_option {
        error.insert(context, ContextValue::String("(not shown)".to_owned()));
        let tip = "to read a live server, write `sim capture URL --out DIR`";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
}

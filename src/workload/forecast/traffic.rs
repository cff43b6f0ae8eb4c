//! The requests that a run gets from a trace.

use super::Forecast;
use crate::units::UnixMillis;
use crate::workload::RequestSource;
use crate::workload::trace::TraceReader;

/// A trace, with or without what was learnt from it.
pub(crate) enum Traffic {
    AsRead(Box<TraceReader>),
    Forecast(Box<Forecast>),
}

impl Traffic {
    /// The wall clock at time zero.
    pub fn started(&self) -> UnixMillis {
        match self {
            Self::AsRead(reader) => reader.started(),
            Self::Forecast(forecast) => forecast.started(),
        }
    }

    /// What has been understood so far, a sentence to a line.
    pub fn describe(&self) -> Vec<String> {
        match self {
            Self::AsRead(reader) => reader.describe(),
            Self::Forecast(forecast) => forecast.describe(),
        }
    }

    pub fn source(&mut self) -> &mut dyn RequestSource {
        match self {
            Self::AsRead(reader) => &mut **reader,
            Self::Forecast(forecast) => &mut **forecast,
        }
    }
}

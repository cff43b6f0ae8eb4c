//! Keeps users' files safe: no output lands on an input, and no failure leaves half a file.

mod atomic;
mod claims;
mod temporary;

pub use atomic::AtomicFile;
pub use claims::{claim_input, claim_output, is_input, resolve};
pub use temporary::{Temporary, remove_temporaries};

//! The worker of a host that cannot run the code.

use crate::Skip;
use crate::link::Linked;
use crate::protocol::{Host, Report, Step};

/// Whether this host can run the code.
pub const IS_SUPPORTED: bool = false;

pub enum Worker {}

pub fn library_function(_name: &str) -> Option<u64> {
    None
}

impl Worker {
    pub fn start() -> Result<Self, Skip> {
        Err(Skip::OtherHost)
    }

    pub fn host(&self) -> Host {
        match *self {}
    }

    pub fn load(&mut self, _linked: &Linked) -> Result<(), Skip> {
        match *self {}
    }

    pub fn play(&mut self, _steps: &[Step]) -> Result<Option<(Report, &[u64])>, Skip> {
        match *self {}
    }
}

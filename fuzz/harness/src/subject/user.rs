//! A user's own pass as a subject.

use super::{PassError, Session, Subject};
use crate::Name;
use phizz_ir::{Function, Symbols};
use std::sync::Arc;

/// A subject with one pass, which is a Rust function.
#[derive(Clone)]
pub struct UserPass {
    name: Name,
    pass: Arc<dyn Fn(&mut Function) + Send + Sync>,
}

impl UserPass {
    /// The subject that runs `pass`, under `name`.
    pub fn new(
        name: impl Into<Name>,
        pass: impl Fn(&mut Function) + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), pass: Arc::new(pass) }
    }
}

impl Subject for UserPass {
    fn name(&self) -> &str {
        &self.name
    }

    fn passes(&self) -> Vec<Name> {
        vec![self.name.clone()]
    }

    fn session(&self) -> Box<dyn Session> {
        Box::new(self.clone())
    }
}

impl Session for UserPass {
    fn run(
        &mut self,
        _: &str,
        _: &mut Arc<Symbols>,
        function: &mut Function,
    ) -> Result<(), PassError> {
        (self.pass)(function);
        Ok(())
    }
}

//! Running passes.

use crate::analysis::{Analyses, AnalysisSet};
use crate::{Env, Fault, Options, PASSES, Pass, Stats, Transform, Unsupported, Watcher};
use phizz_ir::{Function, Properties, Symbols};

/// Why a pass did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The function is at too early a stage.
    #[error("`{pass}` needs code that is {}", names(*.missing))]
    TooEarly {
        /// The pass.
        pass: &'static str,
        /// The properties that the function lacks.
        missing: Properties,
    },
    /// The function is at too late a stage.
    #[error("`{pass}` cannot run on code that is {}", names(*.refused))]
    TooLate {
        /// The pass.
        pass: &'static str,
        /// The properties that are in its way.
        refused: Properties,
    },
    /// The function holds something that the pass cannot compile.
    #[error("`{pass}` does not support {what}")]
    Unsupported {
        /// The pass.
        pass: &'static str,
        /// The construct.
        what: Unsupported,
    },
}

fn names(properties: Properties) -> String {
    let names = properties.iter_names().map(|(name, _)| format!("`{}`", name.to_lowercase()));
    names.collect::<Vec<_>>().join(" and ")
}

impl Pass {
    /// Checks that it can run on a function with these properties.
    pub fn check_input(&self, properties: Properties) -> Result<(), Error> {
        let (missing, refused) = (self.needs - properties, self.refuses & properties);
        if !missing.is_empty() {
            Err(Error::TooEarly { pass: self.name, missing })
        } else if !refused.is_empty() {
            Err(Error::TooLate { pass: self.name, refused })
        } else {
            Ok(())
        }
    }
}

/// What one thread needs to run passes, on one function after another. After a panic, make a
/// new one.
#[derive(Default)]
pub struct Context {
    options: Options,
    analyses: Analyses,
    stats: Stats,
    /// The scratch memory of each pass that has run, by its place in the table.
    transforms: Vec<Option<Box<dyn Transform>>>,
}

impl Context {
    /// Forgets the last function. Call it before the first pass on each function, and whenever
    /// the function was changed by anything but [`Context::run`].
    pub fn begin(&mut self, options: &Options) {
        self.options.clone_from(options);
        self.analyses.begin(options);
    }

    /// Runs one pass. After an error the function may be half changed.
    pub fn run(
        &mut self,
        pass: &'static Pass,
        symbols: &Symbols,
        function: &mut Function,
    ) -> Result<(), Error> {
        self.run_watched(pass, symbols, function, &mut ())
    }

    /// Runs one pass, and shows its inner steps to `watcher`.
    pub fn run_watched(
        &mut self,
        pass: &'static Pass,
        symbols: &Symbols,
        function: &mut Function,
        watcher: &mut dyn Watcher,
    ) -> Result<(), Error> {
        pass.check_input(function.properties)?;
        Fault::inject(self.options.fault.0);

        // Kill flags show whether live variables were at hand, so only the option decides that.
        // Every pass must cope with the flags in its input, whether or not it keeps them exact.
        let wanted = self.options.analyses & (pass.preserves | AnalysisSet::LIVE_VARIABLES);
        self.analyses.invalidate(AnalysisSet::LIVE_VARIABLES - self.options.analyses);
        self.analyses.require(function, wanted);

        let index = pass.index();
        self.stats.enter(index);
        self.transforms.resize_with(PASSES.len(), || None);
        // Taken out, so that a pass that gives up leaves no half-used scratch memory behind.
        let mut transform = self.transforms[index].take().unwrap_or_else(pass.new);
        let Self { options, analyses, stats, .. } = self;
        let mut env = Env { symbols, options, analyses, stats, watcher };
        transform
            .run(function, &mut env)
            .map_err(|what| Error::Unsupported { pass: pass.name, what })?;
        self.transforms[index] = Some(transform);
        self.analyses.invalidate(!pass.preserves);
        function.properties = pass.properties_after(function.properties);
        Ok(())
    }

    /// The analyses that the last pass left.
    pub fn analyses(&self) -> &Analyses {
        &self.analyses
    }

    /// The machine code of the last function that went through `emit`.
    pub fn code(&self) -> Option<&phizz_x64::code::Code> {
        self.transforms.get(crate::passes::emit::PASS.index())?.as_ref()?.code()
    }

    /// The counters, summed over every run.
    pub fn stats(&mut self) -> &mut Stats {
        &mut self.stats
    }
}

//! Generates functions that are well formed, end on every input and have no undefined behaviour,
//! together with inputs that take their edges. `docs/generator.md` describes how.
//!
//! ```
//! use phizz_harness::generator::{Choices, Generator, Settings};
//!
//! let mut generator = Generator::default();
//! for case in 0..10 {
//!     let generated = generator.generate(&mut Choices::seeded(1, case), &Settings::default());
//!     assert!(generated.module.function("f").is_some() && !generated.inputs.is_empty());
//!     generator.recycle(generated);
//! }
//! ```

mod choices;
mod constants;
mod constraints;
mod emit;
pub(crate) mod flow;
mod forms;
mod growth;
mod layout;
mod planner;
mod settings;
mod skeleton;
mod style;
mod threading;

pub use choices::Choices;
pub use constraints::constrain;
pub use settings::{Features, Settings};

use layout::Layout;
use phizz_ir::{Definition, Function, Module, Signature, Symbols};
use phizz_oracle::interpreter::Input;
use planner::{Job, Planner};
use skeleton::Skeleton;
use style::Style;
use threading::Threading;

/// The name of the generated function.
pub const FUNCTION_NAME: &str = "f";

/// One generated case.
#[derive(Clone, Debug, Default)]
pub struct Generated {
    /// One function body in SSA form, called `f`, and the symbols that it uses.
    pub module: Module,
    /// Inputs that between them take nearly every edge.
    pub inputs: Vec<Input>,
}

/// Makes cases, and keeps its buffers from one to the next. A case depends on nothing but its
/// choices and settings.
#[derive(Default)]
pub struct Generator {
    skeleton: Skeleton,
    layout: Layout,
    threading: Threading,
    emission: emit::State,
    planner: Planner,
    recycled: Generated,
    spare_inputs: Vec<Input>,
}

impl Generator {
    /// Makes the case that `choices` describe.
    pub fn generate(&mut self, choices: &mut Choices, settings: &Settings) -> Generated {
        let style = Style::draw(choices, settings);
        let input_seed = choices.below(1 << 32) as u64;
        growth::grow(&mut self.skeleton, choices, &style);
        forms::choose(&mut self.skeleton, choices, &style);
        self.threading.compute(&self.skeleton);

        let Generated { mut module, mut inputs } = std::mem::take(&mut self.recycled);
        let signature = emit::draw_signature(choices, &style, self.skeleton.words);
        let (symbols, function) = start_module(&mut module, signature);
        self.layout.place(&self.skeleton, choices, function);
        let blueprint = emit::Blueprint {
            style: &style,
            skeleton: &self.skeleton,
            layout: &self.layout,
            word_phis: &self.threading.phis,
        };
        emit::write(blueprint, choices, &mut self.emission, symbols, function);

        let (signature, costs) = (function.signature(), self.emission.costs());
        let job = Job { skeleton: &self.skeleton, signature, costs };
        self.planner.plan(&job, input_seed, &mut inputs, &mut self.spare_inputs);
        Generated { module, inputs }
    }

    /// Takes back a case that is no longer needed, so that the next one can use its memory.
    pub fn recycle(&mut self, mut generated: Generated) {
        self.spare_inputs.append(&mut generated.inputs);
        self.spare_inputs.truncate(SPARE_INPUTS);
        self.recycled = generated;
    }
}

/// How many inputs are kept for their memory.
const SPARE_INPUTS: usize = 32;

/// Leaves nothing in `module` but an empty function.
fn start_module(module: &mut Module, signature: Signature) -> (&mut Symbols, &mut Function) {
    module.symbols = Symbols::default();
    let symbol = module.symbols.define(FUNCTION_NAME, Definition::Function(signature.clone()));
    module.functions.truncate(1);
    match module.functions.first_mut() {
        Some(function) => function.reset(symbol, signature),
        None => module.functions.push(Function::new(symbol, signature)),
    }
    (&mut module.symbols, &mut module.functions[0])
}

//! phizz.

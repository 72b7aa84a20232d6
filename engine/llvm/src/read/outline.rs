//! The first pass: finds what a file declares, and steps over bodies, initializers and metadata.

use super::data_layout::DataLayout;
use super::problem::{Result, malformed};
use super::syntax::{Kind, Name, Parser, Token};
use super::types::Ty;
use phizz_ir::{Align, Span, SymbolInfo};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Outline<'t> {
    /// In the order of the text.
    pub items: Vec<Item<'t>>,
    pub triple: Option<String>,
    /// Whether there is module-level assembly that is not blank.
    pub has_assembly: bool,
    /// Whether the linker keeps only one of each comdat group of that name.
    pub comdats: FxHashMap<String, bool>,
    /// The function and the label of each `blockaddress` that stands outside that function.
    pub block_addresses: Vec<(Token, Token)>,
    metadata_bound: u32,
}

pub enum Item<'t> {
    Function(FunctionText),
    Data(Box<DataText<'t>>),
}

/// The header is read again later, as its attribute groups come at the end of the file.
pub struct FunctionText {
    pub span: Span,
    pub header: Token,
    /// Its `{`.
    pub body: Option<Token>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataKind {
    Variable,
    Constant,
    Alias,
}

/// A variable or an alias.
pub struct DataText<'t> {
    pub name: Token,
    pub kind: DataKind,
    /// Its definition and its alignment are yet to be filled in.
    pub info: SymbolInfo,
    pub ty: Ty,
    pub align: Option<Align>,
    pub thread_local: bool,
    /// Where its initializer or its target starts.
    pub value: Option<Token>,
    pub unsupported: Option<&'t str>,
}

impl<'t> Outline<'t> {
    pub fn read(parser: &mut Parser<'t>) -> Result<Self> {
        let mut outline = Self::default();
        while !parser.at(Kind::End) {
            let first = parser.token;
            outline.entity(parser).map_err(|problem| problem.at(parser.span_from(first)))?;
        }
        parser.finish_outline(outline.metadata_bound)?;
        Ok(outline)
    }

    fn entity(&mut self, parser: &mut Parser<'t>) -> Result<()> {
        let first = parser.token;
        match (first.kind, parser.word()) {
            (Kind::Local, _) => parser.type_definition(),
            (Kind::Global | Kind::Metadata | Kind::Comdat | Kind::Summary, _) => {
                parser.bump();
                parser.expect(Kind::Equals)?;
                self.assignment(parser, first)
            }
            (_, "define" | "declare") => self.function(parser),
            (_, "attributes") => {
                parser.bump();
                parser.attribute_group()
            }
            (_, "target" | "source_filename" | "module") => self.directive(parser),
            (_, "uselistorder" | "uselistorder_bb") => parser.skip_use_list_order(),
            _ => Err(parser.expected("a function, a global, a type or metadata")),
        }
    }

    fn assignment(&mut self, parser: &mut Parser<'t>, name: Token) -> Result<()> {
        match name.kind {
            Kind::Metadata => {
                self.metadata_bound = self.metadata_bound.max(name.number().map_or(0, |n| n + 1));
                parser.skip_metadata()?;
            }
            Kind::Comdat => {
                parser.expect_word("comdat")?;
                let deduplicates = !matches!(parser.word(), "nodeduplicate" | "noduplicates");
                parser.expect(Kind::Word)?;
                self.comdats.insert(parser.name(name)?.to_string(), deduplicates);
            }
            Kind::Summary => {
                parser.expect(Kind::Label)?;
                parser.skip_constant()?;
            }
            _ => {
                let data = data(parser, name)?;
                self.find_block_addresses(parser, name, None)?;
                self.items.push(Item::Data(data.into()));
            }
        }
        Ok(())
    }

    fn directive(&mut self, parser: &mut Parser<'t>) -> Result<()> {
        if parser.eat_word("module") {
            parser.expect_word("asm")?;
            self.has_assembly |= !parser.bytes()?.trim_ascii().is_empty();
            return Ok(());
        }
        parser.eat_word("target");
        let key = parser.word();
        if !matches!(key, "triple" | "datalayout" | "source_filename") {
            return Err(parser.expected("`triple` or `datalayout`"));
        }
        parser.bump();
        parser.expect(Kind::Equals)?;
        let value = parser.bytes()?;
        match (key, String::from_utf8_lossy(&value)) {
            (_, value) if value.is_empty() => {}
            ("triple", value) => self.triple = Some(value.into()),
            ("datalayout", value) => parser.types.data_layout = DataLayout::parse(&value)?,
            _ => {}
        }
        Ok(())
    }

    fn function(&mut self, parser: &mut Parser<'t>) -> Result<()> {
        let keyword = parser.bump();
        let header = parser.token;
        let name = parser.header()?.name;
        let mut body = None;
        if parser.spelling(keyword) == "define" {
            while parser.at(Kind::Metadata) {
                parser.attachment()?;
            }
            body = Some(parser.token);
            parser.skip_group(Kind::OpenBrace)?;
        }
        let span = parser.span_from(keyword);
        self.find_block_addresses(parser, keyword, Some(parser.name(name)?))?;
        self.items.push(Item::Function(FunctionText { span, header, body }));
        Ok(())
    }

    /// Looks through the item just read, which starts at `first` and may be the function `own`.
    fn find_block_addresses(
        &mut self,
        parser: &mut Parser<'t>,
        first: Token,
        own: Option<Name<'t>>,
    ) -> Result<()> {
        let text = parser.text_from(first);
        if !text.contains("blockaddress") {
            return Ok(());
        }
        parser.seek(first.start);
        while parser.token.start - first.start < text.len() as u32 {
            if parser.word() != "blockaddress" {
                parser.bump();
                continue;
            }
            let (function, label) = parser.block_address()?;
            if own != Some(parser.name(function)?) {
                self.block_addresses.push((function, label));
            }
        }
        Ok(())
    }
}

/// Reads what follows `@name =`.
fn data<'t>(parser: &mut Parser<'t>, name: Token) -> Result<DataText<'t>> {
    let (info, is_declaration) = parser.linkage();
    let (mut thread_local, mut unsupported) = (false, None);
    let kind = loop {
        let (token, word) = (parser.token, parser.word());
        let mut kind = None;
        match word {
            "global" => kind = Some(DataKind::Variable),
            "constant" => kind = Some(DataKind::Constant),
            "alias" => kind = Some(DataKind::Alias),
            "ifunc" => (kind, unsupported) = (Some(DataKind::Alias), Some(word)),
            "thread_local" => thread_local = true,
            "unnamed_addr" | "local_unnamed_addr" | "externally_initialized" | "addrspace" => {}
            _ => return Err(parser.expected("`global`, `constant` or `alias`")),
        }
        parser.bump();
        match kind {
            Some(kind) => break kind,
            None if word != "addrspace" => parser.skip_arguments()?,
            None if parser.parenthesized(Parser::count)? == 0 => {}
            None => unsupported = Some(parser.text_from(token)),
        }
    };
    let ty = parser.ty()?;
    let mut data =
        DataText { name, kind, info, ty, align: None, thread_local, value: None, unsupported };
    if kind == DataKind::Alias {
        parser.comma()?;
        // The target's type is left out before a constant expression.
        if !matches!(parser.word(), "bitcast" | "getelementptr" | "addrspacecast" | "inttoptr") {
            parser.ty()?;
        }
    }
    if kind == DataKind::Alias || !is_declaration {
        data.value = Some(parser.token);
        parser.skip_constant()?;
    }
    while parser.eat(Kind::Comma) {
        data_option(parser, &mut data)?;
    }
    let attributes = parser.attributes()?;
    if attributes.align.is_some() {
        return Err(malformed("a comma must come before `align`"));
    }
    Ok(data)
}

fn data_option<'t>(parser: &mut Parser<'t>, data: &mut DataText<'t>) -> Result<()> {
    if parser.eat_word("align") {
        data.align = Some(parser.alignment()?);
    } else if parser.at(Kind::Metadata) {
        parser.attachment()?;
    } else if parser.eat_word("code_model") {
        parser.string()?;
    } else if parser.word().contains("sanitize_") {
        parser.bump();
    } else if !parser.placement(data.name, &mut data.info)? {
        return Err(parser.expected("`align`, `section`, `comdat` or metadata"));
    }
    Ok(())
}

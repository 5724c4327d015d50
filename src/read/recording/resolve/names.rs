//! Gives functions the names that their authors wrote.

use addr2line::gimli::{self, DwLang};

/// For code that a compiler moved out of a function whose name it did not keep.
pub(super) const OPENMP_REGION: &str = "[OpenMP region]";
/// Symbols do not tell what a Fortran program is called.
const FORTRAN_PROGRAM: &str = "MAIN";

/// What compilers append, after a dot, to the name of a copy or a part of a function.
const SUFFIXES: &str = "isra constprop part cold lto_priv localalias simdclone _loopfn _omp_fn _omp_cpyfn \
    omp_outlined omp_par llvm __uniq __part specialized argprom argelim extracted DIR \
    default arch_ avx sse fma resolver";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Language {
    C,
    Cxx,
    Fortran,
    Unknown,
}

impl Language {
    pub fn of_file(name: &str) -> Self {
        match name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).as_deref() {
            Some("c") => Self::C,
            Some("cc" | "cpp" | "cxx" | "c++" | "cu") => Self::Cxx,
            Some("f" | "for" | "ftn" | "fpp" | "f77" | "f90" | "f95" | "f03" | "f08") => Self::Fortran,
            _ => Self::Unknown,
        }
    }

    pub fn of_unit(language: DwLang) -> Self {
        match language.static_string().and_then(|name| name.strip_prefix("DW_LANG_")) {
            Some(name) if name.starts_with("Fortran") => Self::Fortran,
            Some(name) if name.starts_with("C_plus_plus") => Self::Cxx,
            Some("C" | "C89" | "C99" | "C11" | "C17" | "C23") => Self::C,
            _ => Self::Unknown,
        }
    }
}

pub(super) fn readable(symbol: &str, language: Language) -> String {
    if is_nameless_region(symbol) {
        return OPENMP_REGION.into();
    }
    // Rust has dots within its names.
    if let Some(name) = addr2line::demangle(symbol, gimli::DW_LANG_Rust) {
        return without_suffixes(&name).into();
    }
    let symbol = without_suffixes(symbol);
    let plain_fortran = || of_plain_fortran(symbol).filter(|_| language == Language::Fortran);
    // Within glibc, a function calls another by a name with this prefix.
    let plain = || symbol.strip_prefix("__GI_").unwrap_or(symbol).into();
    of_cxx(symbol)
        .or_else(|| of_gfortran(symbol))
        .or_else(|| of_flang(symbol))
        .or_else(plain_fortran)
        .unwrap_or_else(plain)
}

/// Before version 17 clang calls every parallel region `.omp_outlined.`, and it still does so with tasks.
pub(super) fn is_nameless_region(symbol: &str) -> bool {
    symbol.starts_with(".omp")
}

pub(super) fn is_region(symbol: &str) -> bool {
    symbol.contains(".omp") || symbol.contains("._omp_")
}

/// Drops the version of a symbol too.
pub(super) fn without_suffixes(symbol: &str) -> &str {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    let is_suffix = |rest: &str| {
        let rest = rest.trim_start_matches('.');
        rest.starts_with(|first: char| first.is_ascii_digit())
            || (SUFFIXES.split_whitespace().any(|suffix| rest.starts_with(suffix)) && !names_submodule(rest))
    };
    let mut dots = symbol.match_indices('.').map(|(at, _)| at);
    dots.find(|&at| at > 0 && is_suffix(&symbol[at..])).map_or(symbol, |at| &symbol[..at])
}

/// As in `__mesh.partition_MOD_split`.
fn names_submodule(rest: &str) -> bool {
    rest.contains("_MOD_") || rest.contains("_mp_")
}

/// A procedure of a submodule is known by its module's name.
pub(super) fn without_submodule(module: &str) -> &str {
    module.split('.').next().unwrap_or(module)
}

fn of_cxx(symbol: &str) -> Option<String> {
    // The demangler also takes the codes of types, and would turn a function `f` into `float`.
    let code = symbol.strip_prefix("_Z")?;
    // A thunk adjusts `this` by one offset or two, and jumps to the function whose code follows.
    let thunk = |kind, offsets: usize| code.strip_prefix(kind)?.splitn(offsets + 1, '_').nth(offsets);
    let code = thunk("Th", 1).or_else(|| thunk("Tv", 2)).unwrap_or(code);
    let name = addr2line::demangle(&format!("_Z{code}"), gimli::DW_LANG_C_plus_plus)?;
    // An empty pack of parameters leaves a comma.
    Some(name.replace("[abi:cxx11]", "").replace(", >", ">").replace(", )", ")"))
}

fn of_gfortran(symbol: &str) -> Option<String> {
    if symbol == "MAIN__" {
        return Some(FORTRAN_PROGRAM.into());
    }
    let (module, procedure) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    Some(format!("{}::{procedure}", without_submodule(module)))
}

/// Names are in lower case, each after a capital that says what it is: `_QMmeshFsplitPswap`.
fn of_flang(symbol: &str) -> Option<String> {
    let parts = symbol.strip_prefix("_Q").filter(|parts| parts.starts_with(['M', 'F', 'P', 'Q']))?;
    if parts == "Qmain" {
        return Some(FORTRAN_PROGRAM.into());
    }
    let kinds = parts.matches(char::is_uppercase);
    let mut names = Vec::new();
    for (kind, name) in kinds.zip(parts.split(char::is_uppercase).skip(1)) {
        match kind {
            "F" if name.is_empty() => names.push(FORTRAN_PROGRAM),
            "M" | "F" | "P" if !name.is_empty() => names.push(name),
            "S" => {}
            _ => return None,
        }
    }
    parts.contains('P').then(|| names.join("::"))
}

/// `solve_`, and Intel's `mesh_mp_split_` and `solve_IP_swap_`.
fn of_plain_fortran(symbol: &str) -> Option<String> {
    let name = symbol
        .strip_suffix('_')
        .filter(|name| name.starts_with(|first: char| first.is_ascii_alphabetic()))?;
    let name = match name.split_once("_mp_") {
        Some((module, procedure)) => format!("{}::{procedure}", without_submodule(module)),
        None => name.into(),
    };
    Some(name.replace("_IP_", "::")).filter(|name| !name.contains(char::is_uppercase))
}

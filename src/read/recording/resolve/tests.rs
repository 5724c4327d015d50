//! Compiles small programs in many ways, and names every one of their instructions.

use std::collections::BTreeSet;
use std::process::Command;

use itertools::Itertools;
use tempfile::TempDir;

use super::names::{Language, readable};
use super::{SourceFrame, frames_at};

const LIBRARY: &str = "gcc -O2 -fopenmp -shared -fPIC $SOURCES/plain.c -o app";
const CXX: &str = "g++ -O2 -fopenmp -shared -fPIC $SOURCES/scopes.cpp -o app";
const FORTRAN: &str = "gfortran -fopenmp $SOURCES/modules.f90 -o app";
const SEPARATE: &str =
    "objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app";

/// A folder with `app`. Its `root` stands for /usr/lib/debug.
struct Built(TempDir);

impl Built {
    fn by(commands: &str) -> Self {
        let built = Self(tempfile::tempdir().unwrap());
        built.shell(commands);
        built
    }

    fn shell(&self, commands: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", commands]).current_dir(&self.0);
        let done = shell
            .env("SOURCES", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/names"))
            .output()
            .unwrap();
        assert!(done.status.success(), "{commands}: {}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8(done.stdout).unwrap()
    }

    fn instructions(&self) -> Vec<u64> {
        let listing = self.shell("objdump -d app");
        listing
            .lines()
            .filter_map(|line| u64::from_str_radix(line.split_once(":\t")?.0.trim(), 16).ok())
            .collect()
    }

    fn frames(&self, addresses: &[u64]) -> Vec<Vec<SourceFrame>> {
        frames_at(&self.0.path().join("app"), &self.0.path().join("root"), addresses).unwrap()
    }

    fn all_frames(&self) -> Vec<Vec<SourceFrame>> {
        self.frames(&self.instructions())
    }

    /// Each function with those that are inlined into it, as in `outer > inner`.
    fn chains(&self) -> BTreeSet<String> {
        let chain =
            |frames: &Vec<SourceFrame>| frames.iter().rev().flat_map(|frame| &frame.function).join(" > ");
        self.all_frames().iter().map(chain).collect()
    }

    #[track_caller]
    fn has(&self, wanted: &[&str]) {
        let chains = self.chains();
        assert!(wanted.iter().all(|&chain| chains.contains(chain)), "{chains:#?}");
        assert!(!chains.iter().any(|chain| chain.contains('.') || chain.contains("_Z")), "{chains:#?}");
    }

    /// As `nm` lists them.
    fn address_of(&self, symbol: &str) -> u64 {
        u64::from_str_radix(
            self.shell(&format!("nm app | grep -m1 ' {symbol}'")).split(' ').next().unwrap(),
            16,
        )
        .unwrap()
    }
}

#[test]
fn symbols_get_the_names_that_their_authors_wrote() {
    let anywhere = [
        ("f", "f"),
        ("solve_", "solve_"),
        ("solve.isra.0.cold", "solve"),
        ("solve.lto_priv.0", "solve"),
        ("solve.llvm.123", "solve"),
        ("main.omp_outlined_debug__", "main"),
        (".omp_outlined..3", "[OpenMP region]"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("__GI_qsort", "qsort"),
        ("_ZN4Pair7computeEid.constprop.0", "Pair::compute(int, double)"),
        ("_ZTv0_n24_N8Pair_EAMD1Ev", "Pair_EAM::~Pair_EAM()"),
        ("_Z4nameB5cxx11v", "name()"),
        ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.5", "core::fmt::write"),
        ("runtime.mallocgc", "runtime.mallocgc"),
        ("MAIN__._omp_fn.0", "MAIN"),
        ("__mesh.partition_MOD_split.part.0", "mesh::split"),
        ("_QPsolve", "solve"),
        ("_QQmain..omp_par", "MAIN"),
        ("_QFPreport", "MAIN::report"),
        ("_QMmeshFrefinePswap", "mesh::refine::swap"),
        ("_QMmeshSpartitionPsplit", "mesh::split"),
        ("_Quit", "_Quit"),
    ];
    for (symbol, name) in anywhere {
        assert_eq!(readable(symbol, Language::Unknown), name);
    }
    let in_fortran = [
        ("solve_._omp_fn.1", "solve"),
        ("mesh_mp_refine_", "mesh::refine"),
        ("mesh.partition_mp_split_", "mesh::split"),
        ("solve_IP_swap_", "solve::swap"),
        ("bound_to_c", "bound_to_c"),
        ("Mixed_", "Mixed_"),
    ];
    for (symbol, name) in in_fortran {
        assert_eq!(readable(symbol, Language::Fortran), name);
    }
}

#[test]
#[ignore = "needs compilers"]
fn lines_and_inlining_are_those_of_addr2line() {
    for build in [LIBRARY, CXX, &format!("{FORTRAN} -O2")] {
        let built = Built::by(&format!("{build} -gdwarf-4"));
        let addresses = built.instructions();
        let listing = built.shell(&format!("addr2line -ais -e app {:x}", addresses.iter().format(" ")));
        let mut compared = 0;
        for (theirs, ours) in listing.split("0x").skip(1).zip_eq(built.frames(&addresses)) {
            let theirs = theirs.lines().skip(1).filter_map(|place| place.split(' ').next());
            let theirs = theirs.filter(|place| !place.ends_with(['?']) && !place.ends_with(":0")).join(" ");
            let place = |frame: &SourceFrame| {
                Some(format!("{}:{}", frame.file.as_ref()?.rsplit('/').next()?, frame.line))
            };
            // addr2line also gives lines to the padding between functions.
            if ours[0].function.is_some() {
                assert_eq!(ours.iter().filter_map(place).join(" "), theirs, "{build}");
                compared += usize::from(!theirs.is_empty());
            }
        }
        assert!(compared > 50, "{compared}");
    }
}

#[test]
#[ignore = "needs compilers"]
fn c_has_its_names_with_and_without_debug_information() {
    let names = ["exported", "cloned", "threaded", "f", "trailing_", "put", "puts@plt", "kernel", "untyped"];
    for flags in ["-g", "", "-fcf-protection -Wl,-z,ibtplt,-z,now"] {
        Built::by(&format!("{LIBRARY} {flags}")).has(&names);
    }
    Built::by(&format!("{LIBRARY} -g")).has(&["exported > middle > innermost"]);
    let embed = "objcopy --only-keep-debug app mini; xz mini; strip app; objcopy --add-section .gnu_debugdata=mini.xz app";
    Built::by(&format!("{LIBRARY}; {embed}")).has(&names);
}

#[test]
#[ignore = "needs compilers"]
fn a_stripped_function_does_not_get_the_name_of_its_neighbour() {
    let built = Built::by(LIBRARY);
    let symbols =
        ["kernel", "loop", "after_kernel", "untyped", "after_untyped", "cloned", "threaded._omp_fn", "put"];
    let addresses = symbols.map(|symbol| built.address_of(symbol));
    built.shell("strip app");
    let names =
        built.frames(&addresses).iter().map(|frames| frames[0].function.as_deref().unwrap_or("?")).join(" ");
    assert_eq!(names, "kernel kernel ? untyped ? ? ? put");
}

#[test]
#[ignore = "needs compilers"]
fn cxx_functions_without_mangled_names_have_their_scopes() {
    let (compute, apart) =
        ("physics::Pair::compute(int, double)", "physics::(anonymous namespace)::Cell::apart(double)");
    Built::by(CXX).has(&[compute, apart, "physics::both(long)"]);
    let inlined = [
        "physics::(anonymous namespace)::hidden",
        "physics::(anonymous namespace)::Cell::update",
        "physics::Pair::compute(int, double)::{lambda}::operator()",
        "physics::both(long)",
        "void physics::scale<int>(int)",
    ];
    let inlined = inlined.map(|name| format!("{compute} > {name}"));
    for flags in ["-g", "-g -flto"] {
        let built = Built::by(&format!("{CXX} {flags}"));
        built.has(&[compute, apart, "physics::both(long)"]);
        built.has(&inlined.each_ref().map(String::as_str));
    }
}

#[test]
#[ignore = "needs compilers"]
fn fortran_has_its_names_with_and_without_debug_information() {
    let always = ["mesh::refine", "mesh::secret", "mesh::split", "solve"];
    let (plain, debug) = (Built::by(FORTRAN), Built::by(&format!("{FORTRAN} -g")));
    plain.has(&[&always[..], &["MAIN", "swap", "report"]].concat());
    debug.has(&[&always[..], &["heat", "mesh::refine::swap", "heat::report"]].concat());
    Built::by(&format!("{FORTRAN} -g -O2"))
        .has(&["mesh::refine > mesh::refine::swap", "mesh::refine > mesh::secret"]);
    Built::by(&format!("{FORTRAN} -rdynamic -s")).has(&["mesh::refine", "solve"]);
    // Beside Fortran, C keeps its underscore where anything tells that it is C.
    let mixed = "echo 'static void own_(void) {} void wrap(void) {} void wrap_(void) {} void told_(void) {}' > mixed.c";
    Built::by(&format!("{mixed}; {FORTRAN} mixed.c")).has(&["solve", "own_", "wrap_"]);
    Built::by(&format!("{mixed}; {FORTRAN} mixed.c -g")).has(&["solve", "own_", "wrap_", "told_"]);
}

#[test]
#[ignore = "needs compilers and dwz"]
fn every_form_of_debug_information_gives_the_same_frames() {
    let by_id =
        "id=$(readelf -n app | sed -n 's|.*Build ID: \\(..\\)|\\1/|p'); mkdir -p root/.build-id/${id%/*}";
    let forms = [
        "-gdwarf-4".into(),
        "-gz".into(),
        "; objcopy --compress-debug-sections=zlib-gnu app".into(),
        "; objcopy --compress-debug-sections=zstd app".into(),
        "-gsplit-dwarf".into(),
        "-gsplit-dwarf -gdwarf-4; dwp -e app; rm *.dwo".into(),
        "; cp app twin; dwz -m common app twin".into(),
        "; cp app twin; dwz -5 -m common app twin".into(),
        format!("; {SEPARATE}"),
        format!("; {SEPARATE}; mkdir .debug; mv app.debug .debug"),
        format!("; {SEPARATE}; mkdir -p root$(pwd -P); mv app.debug root$(pwd -P)"),
        format!("; {SEPARATE}; {by_id}; mv app.debug root/.build-id/$id.debug"),
    ];
    let expected = Built::by(&format!("{CXX} -g")).all_frames();
    for form in forms {
        for (found, expected) in Built::by(&format!("{CXX} -g {form}")).all_frames().iter().zip_eq(&expected)
        {
            assert_eq!(found, expected, "{form}");
        }
    }
}

#[test]
#[ignore = "needs compilers"]
fn a_debug_file_gives_its_symbols_unless_it_is_of_another_build() {
    let built = Built::by(&format!("{LIBRARY}; {SEPARATE}"));
    built.has(&["cloned"]);
    built.shell(&format!("{LIBRARY}.debug -g"));
    built.has(&["exported"]);
    assert!(
        !built.chains().contains("cloned") && built.all_frames().iter().all(|frames| frames[0].line == 0)
    );
}

#[test]
#[ignore = "needs compilers"]
fn code_that_the_linker_dropped_names_nothing() {
    let unused = "(echo 'volatile int v; int main(void) { return v; } void unused(void) {'; seq -f 'v = %g;' 2000; echo })";
    let built = Built::by(&format!(
        "{unused} > big.c; gcc -g -pie -fPIE -ffunction-sections -Wl,--gc-sections big.c -o app"
    ));
    let frames = &built.frames(&[built.address_of("main")])[0];
    assert_eq!(frames[0].function.as_deref(), Some("main"));
    assert!(frames[0].line <= 1 && !built.chains().contains("unused"), "{frames:?}");
}

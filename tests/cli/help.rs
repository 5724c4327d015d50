//! What the program says about itself.

use crate::mpi::Bench;
use crate::program::ranklens;

fn commands() -> Vec<String> {
    let help = ranklens("--help", "").ok();
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(String::from).collect()
}

#[test]
fn every_command_has_an_example_and_a_section_in_the_manual() {
    let manual = ranklens("manual", "").ok();
    assert!(commands().len() > 12);
    for command in commands() {
        let help = ranklens(&format!("help {command}"), "").ok();
        assert!(
            help.split_once("\nExample").unwrap().1.contains(&format!("ranklens {command}")),
            "{command}"
        );
        assert!(manual.contains(&format!(".SH \"RANKLENS {}\"", command.to_uppercase())), "{command}");
    }
}

#[test]
fn bash_completes_a_flag() {
    let script = r#"source <(ranklens completions bash); COMP_WORDS=(ranklens anomalies --foll); COMP_CWORD=2
        _ranklens ranklens --foll anomalies; echo "${COMPREPLY[@]}""#;
    assert_eq!(Bench::new().shell(&format!("bash -c '{script}'")).ok(), "--follow\n");
}

#[test]
fn a_scheduler_needs_the_python_package() {
    ranklens("summary run --scheduler tcp://127.0.0.1:1", "").fails_with(2, "pip install '.[dask]'");
}

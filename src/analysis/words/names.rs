//! Short forms of functions' names and of places.

use std::borrow::Cow;

/// How much of a long word is kept. Both ends tell names and paths apart.
const HEAD: usize = 40;
const TAIL: usize = 19;
const LONGEST_WORD: usize = HEAD + TAIL + 1;

/// What joins the functions and positions of a place.
const JOINTS: [&str; 4] = [" > ", " at ", " before ", " via "];
/// Text of more parts than this is no place.
const MOST_PARTS: usize = 8;

const LAMBDA: &str = "lambda";
/// What may follow the parameters of a C++ function.
const QUALIFIERS: [&str; 4] = ["const", "volatile", "&&", "&"];

/// A function as its author would say it: with its class or module, but without namespaces, templates and parameters.
pub(crate) fn short_name(name: &str) -> Cow<'_, str> {
    let is_python = name.starts_with('<') || name.contains(".<");
    let short = if is_python { Some(name.replace(".<locals>", "")) } else { last_scopes(name) };
    short.map_or_else(|| cut(name), |short| cut(&short).into_owned().into())
}

/// Makes a long text fit a table. Of a place such as `f(int) > MPI_Wait at a.c:4`, every part stays.
pub(crate) fn shorten(text: &str) -> Cow<'_, str> {
    if text.chars().nth(LONGEST_WORD).is_none() {
        return text.into();
    }
    let (mut short, mut rest) = (String::new(), text);
    for _ in 0..MOST_PARTS {
        let Some((at, joint)) = first_joint(rest) else { return (short + &short_name(rest)).into() };
        short += &short_name(&rest[..at]);
        short += joint;
        rest = &rest[at + joint.len()..];
    }
    cut(text)
}

pub(crate) fn cut(word: &str) -> Cow<'_, str> {
    let length = word.chars().count();
    if length <= LONGEST_WORD {
        return word.into();
    }
    word.chars().take(HEAD).chain(['…']).chain(word.chars().skip(length - TAIL)).collect()
}

/// `A<B<C> > f()` has none, since its `>` closes a bracket.
fn first_joint(text: &str) -> Option<(usize, &'static str)> {
    let mut open = 0_usize;
    for (at, letter) in text.char_indices() {
        let joint = JOINTS.into_iter().find(|joint| text[at..].starts_with(joint));
        match (letter, joint) {
            (_, Some(joint)) if open == 0 => return Some((at, joint)),
            ('<', _) if !text[..at].ends_with("operator") && !text[..at].ends_with("operator<") => open += 1,
            ('>', _) => open = open.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// The function and what it lies in. A lambda is named after the function around it.
fn last_scopes(name: &str) -> Option<String> {
    let mut scopes = scopes(name)?;
    let lambda = scopes.iter().position(|scope| is_lambda(scope));
    scopes.truncate(lambda.unwrap_or(scopes.len()));
    scopes.drain(..scopes.len().saturating_sub(2));
    scopes.extend(lambda.map(|_| LAMBDA));
    (!scopes.is_empty()).then(|| scopes.join("::"))
}

pub(crate) fn names_lambda(name: &str) -> bool {
    scopes(name).is_some_and(|scopes| scopes.into_iter().any(is_lambda))
}

/// As GCC and Clang spell one.
fn is_lambda(scope: &str) -> bool {
    ["{lambda", "'lambda", "$_"].iter().any(|start| scope.starts_with(start))
}

/// The words of a C++ name between its `::`. None if the text is no such name.
fn scopes(name: &str) -> Option<Vec<&str>> {
    let (mut scopes, mut rest, mut is_cpp) = (Vec::new(), name, false);
    while let Some(letter) = rest.chars().next() {
        let length = match letter {
            // As in PyTorch's annotations.
            '#' => return None,
            ':' => {
                is_cpp = true;
                rest.starts_with("::").then_some(2)?
            }
            '(' | '<' | '[' => {
                is_cpp |= letter != '[' && !scopes.is_empty();
                bracket_length(rest)?
            }
            ' ' => {
                let after = &rest[1..];
                let qualifier = QUALIFIERS
                    .into_iter()
                    .find(|word| after.starts_with(word) && word_length(after) == word.len());
                if qualifier.is_none() && !after.starts_with(['[', '<']) {
                    // All before it was the type of the result.
                    (scopes, is_cpp) = (Vec::new(), false);
                }
                1 + qualifier.map_or(0, str::len)
            }
            _ => {
                let length = if letter == '{' { bracket_length(rest)? } else { word_length(rest) };
                scopes.push(&rest[..length]);
                length
            }
        };
        rest = &rest[length..];
    }
    is_cpp.then_some(scopes)
}

/// An operator's signs belong to its word.
fn word_length(text: &str) -> usize {
    let until = |text: &str, ends: &[char]| text.find(ends).unwrap_or(text.len());
    let signs = text
        .strip_prefix("operator")
        .filter(|signs| signs.starts_with(|letter: char| !letter.is_alphanumeric() && letter != '_'));
    match signs {
        None => until(text, &[':', ' ', '(', '<', '[']),
        Some(signs) if signs.starts_with("()") => "operator()".len(),
        // `new`, `delete`, or a conversion.
        Some(signs) if signs.starts_with(' ') => until(text, &['(']),
        Some(_) => until(text, &['(', ' ']),
    }
}

/// Up to the bracket that closes the first letter. Within other brackets, `<` and `>` may be operators.
fn bracket_length(text: &str) -> Option<usize> {
    let (mut angles, mut others) = (0_usize, 0_usize);
    for (at, letter) in text.char_indices() {
        match letter {
            '(' | '[' | '{' => others += 1,
            ')' | ']' | '}' => others = others.checked_sub(1)?,
            '<' if others == 0 => angles += 1,
            '>' if others == 0 => angles = angles.checked_sub(1)?,
            _ => {}
        }
        if angles + others == 0 {
            return Some(at + 1);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_keeps_its_class_or_module() {
        let cases = [
            ("LAMMPS_NS::PairLJCut::compute(int, int)", "PairLJCut::compute"),
            ("void LAMMPS_NS::PairLJCutOpt::eval<1, 1, 0>()", "PairLJCutOpt::eval"),
            (
                "std::vector<int, std::allocator<int> > make<std::pair<int, int> >(int) [clone .isra.0]",
                "make",
            ),
            ("unsigned long const* ns::Grid<3>::find<((1)>(2))>(void (*)(int)) const &", "Grid::find"),
            ("Mesh::name[abi:cxx11]() const", "Mesh::name"),
            ("ns::Mesh::~Mesh()", "Mesh::~Mesh"),
            ("ns::Field<double>::operator[](unsigned long)", "Field::operator[]"),
            ("ns::Field::operator()(int, int) const", "Field::operator()"),
            ("std::ostream& ns::operator<< <int>(std::ostream&, int)", "ns::operator<<"),
            ("Key::operator<(Key const&) const", "Key::operator<"),
            ("Key::operator bool() const", "Key::operator bool"),
            ("operator new[](unsigned long)", "operator new[]"),
            ("ns::operators::apply(int)", "operators::apply"),
            ("ns::Solver::step(int) const::{lambda(int)#2}::operator()(int) const", "Solver::step::lambda"),
            ("main::$_0::operator()() const", "main::lambda"),
            ("(anonymous namespace)::relax(double*)", "relax"),
            ("void app::(anonymous namespace)::relax<int>(int)", "app::relax"),
            ("Solver.step.<locals>.inner", "Solver.step.inner"),
        ];
        cases.into_iter().for_each(|(name, short)| assert_eq!(short_name(name), short));
        let plain =
            ["main", "heat::solve", "MPI_Send", "<module>", "Solver.step", "[OpenMP runtime]", "[libm.so.6]"];
        let other = ["", "a.c:40", "Loop: f(int)", "wait (State)", "f(int) took long", "f(é", "::"];
        plain.into_iter().chain(other).for_each(|name| assert_eq!(short_name(name), name));
    }

    #[test]
    fn a_long_place_keeps_its_mpi_function() {
        assert_eq!(
            shorten("LAMMPS_NS::CommBrick::reverse_comm() > MPI_Wait at liblammps.so.0+0x2b0cda"),
            "CommBrick::reverse_comm > MPI_Wait at liblammps.so.0+0x2b0cda"
        );
        assert_eq!(
            shorten("computation before Halo<Cell<int> > app::swap<int>(int) > MPI_Sendrecv at halo.cpp:12"),
            "computation before app::swap > MPI_Sendrecv at halo.cpp:12"
        );
        assert_eq!(shorten("f(int) > MPI_Wait"), "f(int) > MPI_Wait");
        for long in ["é".repeat(500), "a > ".repeat(500)] {
            assert_eq!(shorten(&long).chars().count(), LONGEST_WORD);
        }
    }
}

//! The architecture's promise that imports run one way.

use std::fs;
use std::path::Path;

/// The modules of each row of the table in docs/architecture.md.
fn layers() -> Vec<Vec<String>> {
    let page = fs::read_to_string(crate::root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| `"));
    let names = |row: &str| {
        row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2).map(str::to_owned).collect()
    };
    rows.map(names).collect()
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let layers = layers();
    let all: Vec<&String> = layers.iter().flatten().collect();
    let source = crate::root().join("src");
    assert_eq!(
        all.len(),
        fs::read_dir(&source).unwrap().filter(|it| it.as_ref().unwrap().path().is_dir()).count()
    );
    for (index, module) in all.iter().enumerate() {
        let files = glob::glob(&format!("{}/{module}/**/*.rs", source.display())).unwrap();
        files.for_each(|file| assert_uses_none_of(&file.unwrap(), &all[index + 1..]));
    }
}

fn assert_uses_none_of(file: &Path, modules: &[&String]) {
    let text = fs::read_to_string(file).unwrap();
    for module in modules {
        assert!(!text.contains(&format!("crate::{module}::")), "{} uses {module}", file.display());
    }
}

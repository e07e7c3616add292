use super::{SECRET, mutate_text, pick, run};
use crate::input::set::Flag;
use crate::input::values::Sources;

const TOKENS: [&str; 18] = [
    "a", "b", ".", ",", "=", "[", "]", "[0]", "[3]", "{", "}", "\\,", "\\.", "null", "true", "007",
    "1e999", ":",
];

#[test]
fn set_flags() {
    let plain = [
        "a.b=1,c={x,y}",
        r"a[1].b\.c=d\,e",
        "a[0][2]=null,a[1]=",
        "a=,b={},c.d.e=false",
    ];
    let json = [
        r#"a.b={"c":[1,2.0]},d=null"#,
        r#"{"a":{"b":["c"]}}"#,
        "a[2]=[],b=",
    ];
    // `--set-file` has the grammar of `--set`, and would read whichever file a mutation names.
    let flags = [Flag::Typed, Flag::String, Flag::Literal, Flag::Json];
    run(
        3000,
        |random| {
            let draw = |_| {
                let flag = *random.choice(&flags).unwrap();
                let valid = pick(random, if flag == Flag::Json { &json } else { &plain });
                let mutated = mutate_text(random, valid, &TOKENS);
                (flag, format!("password=\"{SECRET}\",{mutated}"), mutated)
            };
            let [(first, with_secret, _), (second, _, alone)] = [0, 1].map(draw);
            [(first, with_secret), (second, alone)]
        },
        |flags| {
            let mut sources = Sources::default();
            for (flag, expression) in flags {
                sources = sources.assign(*flag, std::slice::from_ref(expression))?;
            }
            assert!(sources.merge()?.given.is_object());
            Ok(())
        },
    );
}

//! Writes the draft.

use std::collections::{BTreeMap, BTreeSet};

use super::conditions::{Condition, Conditions};
use super::patterns::{Loops, Pattern, Presence, Term, Tracer};
use super::sightings::{Action, Sightings, Written, phase};
use super::text::{self, comment, guarded, looped, rule_lines, scalar};
use super::variables::{self, Variable};
use crate::derive::audit::Run;
use crate::model::{Access, RBAC_GROUP, Text, some_of};
use crate::rbac::stock;

struct Draft<'a> {
    runs: &'a [Run],
    tracer: Tracer<'a>,
    conditions: Conditions<'a>,
}

/// What one condition needs in one place.
#[derive(Default)]
struct Block {
    /// By the need's extra line, and by the list that gives the names, if one does.
    requests: BTreeMap<&'static str, BTreeMap<Option<String>, Vec<Access>>>,
    /// The text of the objects, by the verb that writes them.
    objects: BTreeMap<Text, String>,
}

pub fn template(runs: &[Run], sightings: &[Sightings]) -> String {
    let variables = variables::all(runs, sightings);
    let tracer = Tracer {
        variables: &variables,
        sightings,
    };
    let patterns = tracer.patterns();
    let draft = Draft {
        runs,
        tracer,
        conditions: Conditions::new(runs),
    };

    let mut blocks: BTreeMap<Condition, BTreeMap<Loops, BTreeMap<&Term, Block>>> = BTreeMap::new();
    for (pattern, rules) in &patterns {
        let loops = draft.loops(pattern, rules);
        let by_loops = blocks.entry(draft.condition(pattern, None)).or_default();
        let places = by_loops.entry(loops.clone()).or_default();
        draft.add(
            pattern,
            rules,
            &loops,
            places.entry(&pattern.terms[0]).or_default(),
        );
    }
    let all = patterns
        .iter()
        .flat_map(|(pattern, rules)| rules.iter().chain([pattern]));
    let mut text = draft.preamble(&all.flat_map(|pattern| &pattern.terms).collect());
    text += "needs:\n";
    for (condition, by_loops) in &blocks {
        let mut body = String::new();
        for (loops, places) in by_loops {
            body += &looped(loops, &variables, draft.needs(condition, loops, places));
        }
        text += &guarded(condition, &body);
    }
    text
}

impl Draft<'_> {
    fn preamble(&self, terms: &BTreeSet<&Term>) -> String {
        let names = some_of(self.runs.iter().map(|run| &run.name), 10);
        let mut text = format!(
            "{{#---\ndescription: {}\noperator: true\n",
            scalar(&format!("Drafted from the runs {names}"))
        );
        if let Some((namespace, name)) = self.runs[0].recording.identity.account() {
            text += &format!("account: {}\n", scalar(&format!("{namespace}:{name}")));
        }
        text += "---#}\n";
        text += &comment(
            "This draft knows only what the runs did. A value that no run changed may need more.",
        );
        let mut used = BTreeSet::new();
        let mut namespaces = BTreeSet::new();
        for term in terms {
            match term {
                Term::Traced { .. } => used.extend(term.parts().filter_map(Term::variable)),
                Term::Literal(name) if self.is_namespace(name) => _ = namespaces.insert(name),
                Term::Literal(_) => {}
            }
        }
        if !namespaces.is_empty() {
            let namespaces = some_of(namespaces, 10);
            text += &comment(&format!(
                "No value names the namespaces {namespaces}. If labels choose them, use cluster.namespaces."
            ));
        }
        for run in self.runs {
            for (permission, _) in run.recording.refusals.keys() {
                text += &comment(&format!(
                    "In {} the request to {permission} got a 403.\n   If the operator does without it, move it to tolerated. If not, record that run again with full rights.",
                    run.name
                ));
            }
        }
        for variable in used.into_iter().map(|index| &self.tracer.variables[index]) {
            let is_twin =
                |other: &&Variable| other.name != variable.name && other.values == variable.values;
            if let Some(twin) = self.tracer.variables.iter().find(is_twin) {
                text += &comment(&format!(
                    "The runs cannot tell {} from {}. Add a run in which they differ.",
                    variable.label, twin.label
                ));
            }
            if let Some(definition) = &variable.definition {
                text += &format!("{{% set {} = {definition} %}}\n", variable.name);
            }
        }
        text
    }

    fn is_namespace(&self, name: &Text) -> bool {
        let mut sightings = self.tracer.sightings.iter().flat_map(Sightings::keys);
        !name.is_empty() && sightings.any(|sighting| sighting.names[0] == *name)
    }

    /// For a rule, only the runs that write its `role` count.
    fn condition(&self, pattern: &Pattern, role: Option<&Pattern>) -> Condition {
        let tracer = &self.tracer;
        let mut presence: Vec<Presence> = (0..self.runs.len())
            .map(|run| tracer.presence(pattern, run))
            .collect();
        let phases =
            |run: usize| -> BTreeSet<Text> { self.runs[run].logs.iter().map(phase).collect() };
        for run in 0..presence.len() {
            // A run that recorded no removal, say, does not show that a removal's requests are not needed.
            let lacks_the_phase = |other: usize| {
                let instances = tracer.instances(pattern, other).unwrap_or_default();
                let mut logs = instances
                    .iter()
                    .filter_map(|sighting| tracer.sightings[other][sighting].as_ref());
                phases(run).is_subset(&phases(other)) && logs.any(|log| !phases(run).contains(log))
            };
            let mut others =
                (0..presence.len()).filter(|other| presence[*other] == Presence::Present);
            let lacks_the_role =
                role.is_some_and(|role| tracer.presence(role, run) != Presence::Present);
            if presence[run] == Presence::Absent
                && (lacks_the_role
                    || tracer.instances(pattern, run).is_some() && others.all(lacks_the_phase))
            {
                presence[run] = Presence::Open;
            }
        }
        self.conditions.explain(&presence, &topics(&pattern.action))
    }

    /// A role is written once for each of its namespaces if a rule of it names that namespace.
    fn loops(&self, pattern: &Pattern, rules: &BTreeSet<Pattern>) -> Loops {
        let mut loops = self.tracer.loops(pattern);
        for list in self.tracer.lists(&pattern.terms[0]) {
            if rules
                .iter()
                .any(|rule| self.tracer.loops(rule).contains(&list))
            {
                loops.insert(list);
            }
        }
        loops
    }

    fn add(&self, pattern: &Pattern, rules: &BTreeSet<Pattern>, loops: &Loops, block: &mut Block) {
        let [_, name, inner] = &pattern.terms;
        let mut add_object = |written: &Written, body: String| {
            *block.objects.entry(written.verb.clone()).or_default() += &format!(
                "      - apiVersion: {RBAC_GROUP}/v1\n        kind: {}\n        metadata:\n          name: {}\n{body}",
                written.kind,
                self.term(name)
            );
        };
        match &pattern.action {
            Action::Request(access) => {
                let is_seen = |run: &Run| {
                    run.recording
                        .apis
                        .values()
                        .any(|api| api.group == access.group && api.resource == access.resource)
                };
                let is_served = !access.url.is_empty()
                    || stock::CATALOG
                        .resource(&access.group, &access.resource)
                        .is_some()
                    || self.runs.iter().any(is_seen);
                let extra = if is_served {
                    ""
                } else {
                    "    requireServed: false\n"
                };
                let list = self.whole_list(name, loops);
                let name = if list.is_some() {
                    String::new()
                } else {
                    self.term(name)
                };
                block
                    .requests
                    .entry(extra)
                    .or_default()
                    .entry(list)
                    .or_default()
                    .push(access.clone().named(&name));
            }
            Action::Binding(written, kind) => {
                add_object(
                    written,
                    format!(
                        "        roleRef:\n          kind: {}\n          name: {}\n",
                        scalar(kind),
                        self.term(inner)
                    ),
                );
            }
            Action::Role(written) | Action::Rule(written, _) => {
                let mut groups: BTreeMap<(Condition, Loops), Vec<Access>> = BTreeMap::new();
                for rule in rules {
                    if let Action::Rule(_, access) = &rule.action {
                        let named = access.clone().named(&self.term(&rule.terms[2]));
                        let inner_loops = &self.tracer.loops(rule) - loops;
                        groups
                            .entry((self.condition(rule, Some(pattern)), inner_loops))
                            .or_default()
                            .push(named);
                    }
                }
                let lines = groups.iter().map(|((condition, loops), accesses)| {
                    let lines = rule_lines(accesses, None, 10);
                    guarded(condition, &looped(loops, self.tracer.variables, lines))
                });
                add_object(
                    written,
                    format!("        rules:\n{}", lines.collect::<String>()),
                );
            }
        }
    }

    fn needs(
        &self,
        condition: &Condition,
        loops: &Loops,
        places: &BTreeMap<&Term, Block>,
    ) -> String {
        let mut bodies: BTreeMap<String, Vec<&Term>> = BTreeMap::new();
        for (place, block) in places {
            for (extra, groups) in &block.requests {
                let lines = groups
                    .iter()
                    .map(|(list, accesses)| rule_lines(accesses, list.as_deref(), 6));
                bodies
                    .entry(format!("{extra}    rules:\n{}", lines.collect::<String>()))
                    .or_default()
                    .push(place);
            }
            for (verb, objects) in &block.objects {
                bodies
                    .entry(format!("    verbs: [{verb}]\n    objects:\n{objects}"))
                    .or_default()
                    .push(place);
            }
        }
        let because = if !condition.words.is_empty() {
            condition.words.clone()
        } else if let Some(list) = loops.first() {
            format!(
                "the operator does this for each item of {}",
                self.tracer.variables[*list].label
            )
        } else {
            "the operator does this whatever the values are".into()
        };
        let mut text = String::new();
        for (body, places) in bodies {
            let (mut lines, mut names) = (Vec::new(), Vec::new());
            for place in places {
                let name = self.term(place);
                if let Some(list) = self.whole_list(place, loops) {
                    lines.push(format!("namespaces: {list}"));
                } else if name.is_empty() {
                    lines.push("clusterWide: true".into());
                } else {
                    names.push(name);
                }
            }
            if !names.is_empty() {
                lines.push(format!("namespaces: [{}]", names.join(", ")));
            }
            for line in lines {
                text += &format!("  - because: {}\n    {line}\n{body}", scalar(&because));
            }
        }
        text
    }

    /// The template's text for a term that is a list, unless a loop takes it apart.
    fn whole_list(&self, term: &Term, loops: &Loops) -> Option<String> {
        let index = term.variable()?;
        let variable = &self.tracer.variables[index];
        (variable.is_list && !loops.contains(&index))
            .then(|| format!("{{{{ {} }}}}", variable.name))
    }

    fn term(&self, term: &Term) -> String {
        text::term(term, self.tracer.variables)
    }
}

/// The words by which a value might call the resource: its name, and the initials of its kind.
fn topics(action: &Action) -> Vec<String> {
    let (Action::Request(access) | Action::Rule(_, access)) = action else {
        return vec!["rbac".into()];
    };
    let kind = stock::CATALOG
        .resource(&access.group, &access.resource)
        .map(|api| api.kind.as_str());
    let initials: String = kind
        .unwrap_or_default()
        .chars()
        .filter(char::is_ascii_uppercase)
        .collect();
    vec![access.resource.to_string(), initials.to_lowercase()]
}

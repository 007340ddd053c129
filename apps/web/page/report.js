// Shows one file's part of the JSON report. What comes from a model only ever becomes a text node.

const FIRST_SHOWN = 3;
const MORE_SHOWN = 100;
const NODES_OPEN = 40;
const NODES_SHOWN = 1000;

const EVIDENCE = {
  specification: "the ONNX specification",
  "recorded-call": "the recorded PyTorch call",
  "aten-node": "an ATen node",
  "exporter-name": "the exporter's names",
  "graph-form": "the form of the graph",
  assumption: "your flags",
  runtime: "what the runtime is known to do",
  guess: "a guess",
};

// As in the command's reports, a character that would hide or reorder text is spelt out.
export const visible = (text) =>
  text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const paragraph = (text, className = "") => element("p", { className }, visible(text));
const block = (lines) => element("pre", {}, lines.map(visible).join("\n"));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
const listed = (parts) => new Intl.ListFormat("en-GB").format(parts);

function nodeRow({ op, attributes, inputs, outputs }) {
  const rest = `${attributes && `<${attributes}>`}(${inputs.join(", ")})`;
  return element("li", {}, visible(`${outputs.join(", ")} = `), element("strong", {}, visible(op)), visible(rest));
}

function nodeList(title, nodes) {
  const list = element("ul", { className: "nodes", tabIndex: 0, ariaLabel: title }, ...nodes.slice(0, NODES_SHOWN).map(nodeRow));
  if (nodes.length === 0) list.append(element("li", {}, "nothing"));
  if (nodes.length > NODES_SHOWN) list.append(element("li", {}, `and ${counted(nodes.length - NODES_SHOWN, "more node")}`));
  return element("div", {}, element("h4", {}, title), list);
}

function changeOf({ removed, added }, mayOpen) {
  const count = removed.length + added.length;
  if (count === 0) return null;
  return element(
    "details",
    { open: mayOpen && count <= NODES_OPEN },
    element("summary", {}, `Nodes: ${removed.length} before, ${added.length} after`),
    element("div", { className: "change" }, nodeList("Before", removed), nodeList("After", added)),
  );
}

function badgeOf({ fixed, severity }) {
  const text = fixed ? (severity === "note" ? "normalised" : "fixed") : severity;
  return element("span", { className: "badge" }, `${text[0].toUpperCase()}${text.slice(1)}:`);
}

function cardOf(finding, isFirst) {
  const { fixed, severity, op, node, scope, source, innermost_source: innermost } = finding;
  const place = [op, node && `"${node}"`, scope && `in ${scope}`, finding.module && `of the module ${finding.module}`];
  const lines = new Set([source, innermost].filter(Boolean).map(({ file, line, code }) => `${file}:${line}  ${code}`));
  return element(
    "article",
    { className: `finding ${fixed ? "good" : severity}` },
    element("h3", {}, badgeOf(finding), " ", visible(finding.message)),
    place.some(Boolean) && paragraph(place.filter(Boolean).join(" ")),
    lines.size && block([...lines]),
    finding.hint && paragraph(`Hint: ${finding.hint}`),
    paragraph(`Rule: ${finding.rule}. Evidence: ${EVIDENCE[finding.evidence]}.`, "quiet"),
    changeOf(finding, isFirst && severity !== "note"),
  );
}

// A model may have thousands of findings of one rule, so cards are built as they are asked for.
function groupOf(findings) {
  const more = element("button", { type: "button" });
  const group = element("div", {}, more);
  let shown = 0;
  const show = (count) => {
    const cards = findings.slice(shown, shown + count).map((finding, i) => cardOf(finding, shown + i === 0));
    shown += cards.length;
    more.before(...cards);
    more.textContent = `Show more of ${findings[0].rule} (${(findings.length - shown).toLocaleString("en")} left)`;
    more.hidden = shown === findings.length;
    return cards[0];
  };
  more.onclick = () => Object.assign(show(MORE_SHOWN), { tabIndex: -1 }).focus();
  show(findings[0].severity === "note" ? 1 : FIRST_SHOWN);
  return group;
}

// What is left comes before what was fixed, and the gravest first.
function groupsOf(findings) {
  const rank = ({ fixed, severity }) => (severity === "note" ? 4 : 2 * fixed + (severity === "warning"));
  const sorted = findings.toSorted((a, b) => rank(a) - rank(b));
  return [...Map.groupBy(sorted, (finding) => `${rank(finding)} ${finding.rule}`).values()].map(groupOf);
}

function headlineOf({ findings, changed }) {
  const count = (fixed, severity) => findings.filter((f) => f.fixed === fixed && f.severity === severity).length;
  const tally = (fixed, nouns) =>
    listed(Object.entries(nouns).filter(([kind]) => count(fixed, kind)).map(([kind, noun]) => counted(count(fixed, kind), noun)));
  const faults = { error: "error", warning: "warning" };
  const [mended, tidied, left] = [tally(true, faults), tally(true, { note: "normalisation" }), tally(false, faults)];
  const parts = [left && `Not repaired: ${left}.`, mended && `Fixed ${mended}.`, !left && !mended && "Found no fault.", tidied && `Made ${tidied}, with the same results.`];
  return {
    headline: [...parts, !changed && "The model is unchanged."].filter(Boolean).join(" "),
    tone: count(false, "error") ? "error" : left ? "warning" : "good",
  };
}

const verdictOf = (tone, headline, ...rest) =>
  element("div", { className: `verdict ${tone}` }, element("h2", { tabIndex: -1 }, headline), ...rest);

export function problemView(headline, message, command) {
  return [verdictOf("error", headline, paragraph(message), command && block([command]))];
}

export function reportView(report, { url, name, hasData, command }) {
  const { headline, tone } = headlineOf(report);
  const { checked, not_checked: unchecked } = report.coverage;
  const verdict = verdictOf(
    tone,
    headline,
    report.changed && element("p", {}, element("a", { className: "download", href: url, download: name }, `Download ${visible(name)}`)),
    report.changed && hasData && paragraph("Save it beside the original. The two share the external data, which is unchanged."),
    ...report.notices.map((notice) => paragraph(sentence(notice))),
    paragraph(`Checked: ${listed(checked)}. Not checked: ${listed(unchecked)}.`, "quiet"),
    paragraph("This page cannot run a model. The command can:", "quiet"),
    block([`${command} --verify`]),
  );
  return [verdict, ...groupsOf(report.findings)];
}

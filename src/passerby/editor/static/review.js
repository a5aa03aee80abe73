// The review page: one question at a time, each answered with a key.

import { $, GLYPHS, arrows, ask, duration, html, label, say, set, svg, unitOf, waysOf } from "./common.js";

const KINDS = { p: "pedestrian", c: "cyclist", w: "wheelchair" };
const NAMES = { pedestrian: "pedestrian", cyclist: "cyclist", wheelchair: "wheelchair user", other: "motor vehicle" };
const ARROWS = { left: "arrowleft", right: "arrowright", up: "arrowup", down: "arrowdown" };
const CAPS = { enter: "Enter", ...Object.fromEntries(Object.entries(ARROWS).map(([way, key]) => [key, GLYPHS[way]])) };

let loops = new Map();
let [shown, actions, missed, missedKind] = [null, {}, [], null];
let [frame, playing, timer, busy] = [0, true, null, false];

/** Send something that changes the review, and go on to the first open question. */
async function send(url, body = {}) {
  if (busy) return;
  busy = document.body.ariaBusy = true;
  say();
  try {
    const progress = await ask(url, body);
    showMeasured(progress);
    [shown, actions] = [null, {}];
    // The one after is fetched while this one is watched.
    const fetched = (name) => loops.get(name) ?? ask(`review/questions/${name}`).catch((error) => error);
    loops = new Map(progress.next.map((name) => [name, fetched(name)]));
    const loop = await loops.get(progress.next[0]);
    show(loop instanceof Error ? null : loop);
    if (loop instanceof Error) throw loop;
    if (!loop) $("question").textContent = "Everything has been reviewed.";
  } catch (error) {
    if (!shown) $("question").textContent = "";
    say(error);
  }
  busy = document.body.ariaBusy = false;
}

const answer = (given) => send("review/answer", { question: shown.question, ...given });

function show(loop) {
  [shown, missed, frame] = [loop, [], 0];
  missedKind = loop?.kinds.includes(missedKind) ? missedKind : loop?.kinds[0];
  $("player").hidden = !loop?.frames.length;
  if (loop) {
    const { about, line, counted, view: [x, y, right, bottom] } = loop;
    $("question").textContent = about === "crossing"
      ? `Does this ${NAMES[counted[0].kind]} cross “${line.name}”, going ${way(counted[0].direction)}?`
      : `Does anyone without a box cross “${line.name}”?`;
    set($("stage"), { viewBox: [x, y, right - x, bottom - y].join(" ") }).style.setProperty("--shape", (right - x) / (bottom - y));
    set($("picture"), { x, y, width: right - x, height: bottom - y });
    $("seek").max = loop.frames.length - 1;
    if (loop.problem) say(new Error(loop.problem));
  }
  showAnswers();
  play(true);
}

const way = (direction) => `${GLYPHS[waysOf(shown.line.points)[direction]]} ${shown.line.directions[direction]}`;

function showAnswers() {
  const choices = !shown?.frames.length ? [] : shown.about === "crossing" ? aboutCrossing() : aboutStretch();
  if (shown) choices.push(["s", "Cannot tell", () => answer({ unsure: true })]);
  actions = Object.fromEntries(choices.map(([key, , action]) => [key, action]));
  $("answers").replaceChildren(...choices.map(([key, text, onclick, ariaPressed = null]) =>
    html("button", { onclick, ariaPressed, className: key === "enter" ? "primary" : "" }, html("kbd", {}, CAPS[key] ?? key.toUpperCase()), text)));
  $("missed").replaceChildren(...missed.map(([seconds, direction, kind]) =>
    html("li", {}, `Missed at ${seconds.toFixed(1)} s: ${NAMES[kind]}, ${way(direction)}`)));
  if (missed.length) $("undo").disabled = false;
}

function aboutCrossing() {
  const [{ kind, direction }] = shown.counted;
  return [
    ["enter", "Yes", () => answer({ kind })],
    ...Object.entries(KINDS).map(([key, other]) => [key, `${other === kind ? "Yes," : "It is"} a ${NAMES[other]}`, () => answer({ kind: other })]),
    ["d", `They go ${way(1 - direction)}`, () => answer({ kind, turned: true })],
    ["x", "No crossing, or counted already", () => answer({ crossed: false })],
    ["o", "Nobody, or a motor vehicle", () => answer({ kind: "other" })],
  ];
}

function aboutStretch() {
  const change = (action) => () => { action(); showAnswers(); };
  return [
    ["enter", missed.length ? "Nobody else" : "Nobody was missed", () => answer({ missed })],
    ...waysOf(shown.line.points).map((name, direction) => [ARROWS[name], `A ${NAMES[missedKind]} goes ${shown.line.directions[direction]} now`,
      change(() => missed.push([Math.max(shown.frames[frame].seconds, 0), direction, missedKind]))]),
    ...Object.entries(KINDS).filter(([, kind]) => shown.kinds.includes(kind)).map(([key, kind]) =>
      [key, `Mark ${NAMES[kind]}s`, change(() => { missedKind = kind; }), kind === missedKind]),
  ];
}

function showFrame() {
  if (!shown?.frames.length) return;
  const [{ picture, boxes, seconds }, unit, { line, view }] = [shown.frames[frame], unitOf($("stage")), shown];
  set($("picture"), { href: picture });
  $("line").replaceChildren(svg("g", { class: "line" }, svg("polyline", { class: "outline", points: line.points.join(" ") }),
    ...(shown.about === "stretch" ? arrows(line.points, line.directions, unit, view) : [])));
  $("boxes").replaceChildren(...boxes.flatMap((box, n) => {
    if (!box) return [];
    const [[x, y, right, bottom], { kind, direction }] = [box, shown.counted[n]];
    const earlier = shown.about === "crossing" && n > 0;
    const [caption, side] = earlier ? ["counted already", 1] : [`${kind} ${GLYPHS[waysOf(line.points)[direction]]}`, -1];
    return [svg("rect", { class: earlier ? "earlier" : kind, x, y, width: right - x, height: bottom - y }),
      label(caption, [(x + right) / 2, (earlier ? bottom : y) + 2 * side * unit], [0, side], unit, view)];
  }));
  $("seek").value = frame;
  const offset = Math.floor(Math.max(shown.offset + seconds, 0));
  $("source").textContent = `${Math.floor(offset / 60)}:${String(offset % 60).padStart(2, "0")} in ${shown.file}`;
}

function play(on) {
  clearTimeout(timer);
  playing = on;
  $("pause").textContent = on ? "Pause" : "Play";
  showFrame();
  if (!on || !shown?.frames.length) return;
  // Long stretches are mostly empty, and go by faster. The pause at the end shows where the loop begins again.
  const [next, speed] = [shown.frames[frame + 1], shown.seconds > 15 ? 2 : 1];
  const wait = next ? (1000 * (next.seconds - shown.frames[frame].seconds)) / speed : 700;
  timer = setTimeout(() => { frame = next ? frame + 1 : 0; play(true); }, wait);
}

function seek(to) {
  frame = Math.max(0, Math.min(+$("seek").max, to));
  play(false);
}

function undo() {
  if (missed.pop()) showAnswers();
  else send("review/undo");
}

function showMeasured({ measured, errors }) {
  $("measured").hidden = $("undo").disabled = !measured;
  if (!measured) return;
  const percent = (share) => (share === null ? "?" : share.toLocaleString("en", { style: "percent", signDisplay: "exceptZero" }));
  const row = (tag, ...cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  const rows = Object.entries(errors).filter(([kind, each]) => kind === "all" || each.counted || each.error).map(([kind, each]) =>
    row("td", kind, each.counted.toLocaleString(), percent(each.error), `${percent(each.error_low)} to ${percent(each.error_high)}`));
  $("measured").replaceChildren(
    html("b", {}, "So far"),
    html("p", {}, `Crossings: ${measured.crossings} judged, ${measured.wrong} wrong.`),
    html("p", {}, `Video: ${duration(measured.seconds)} watched, ${measured.missed} missed.`),
    rows.length ? html("table", {}, row("th", "Kind", "Counted", "Error", "95% interval"), ...rows)
      : html("p", { className: "quiet" }, "The error shows here after a few more answers."));
}

$("pause").onclick = () => play(!playing);
$("seek").oninput = (event) => seek(event.target.valueAsNumber);
$("undo").onclick = undo;
$("report").onclick = () => {
  say("Counting…");
  ask("review/report", {}).then(({ message }) => say(message), say);
};
// A button that was clicked would keep the focus, and take the next Enter for itself.
addEventListener("click", (event) => event.detail && document.activeElement.blur());
addEventListener("resize", showFrame);
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.altKey || (event.target.matches("button, a") && (key === "enter" || key === " "))) return;
  const always = { " ": () => play(!playing), ",": () => seek(frame - 1), ".": () => seek(frame + 1) };
  const action = event.ctrlKey || event.metaKey ? key === "z" && undo : { ...actions, ...always, u: undo }[key];
  if (!action) return;
  event.preventDefault();
  if (!busy && (!event.repeat || key in always)) action();
});

send("review/begin");

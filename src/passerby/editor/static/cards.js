// A card for each shape, with its counts and settings.

import { $, GLYPHS, html, waysOf } from "./common.js";

const KINDS = ["pedestrian", "cyclist", "wheelchair"];
const SIDES = ["A to B", "B to C", "C to D", "D to A", "A to C"];
const ABOUT = {
  ground: "Measure these distances on flat ground, in metres. They give each crossing a speed.",
  ignore: "Nobody whose feet are here is followed. It applies from the next run.",
  blank: "Painted over in every picture, and ignored from the next run.",
};

export class Cards {
  /** Each brings part of a card up to date. Fields are kept, so that typing is never interrupted. */
  #updates = [];

  constructor(drawing) { this.drawing = drawing; }

  rebuild() {
    this.#updates = [];
    $("cards").replaceChildren(...this.drawing.shapes.map((shape) => this.#card(shape)));
  }

  render() { this.#updates.forEach((update) => update()); }

  #card(shape) {
    const { drawing } = this;
    const name = shape.type !== "ground" && this.#field(shape, "name", { ariaLabel: `Name of the ${shape.type}`, placeholder: "Name" });
    const remove = html("button", { onclick: () => drawing.remove(shape) }, "Delete");
    const card = html("section", { className: `card ${shape.type}` }, html("div", { className: "title" }, html("b", {}, shape.type), name, remove));
    if (shape.type in ABOUT) card.append(html("p", { className: "quiet" }, ABOUT[shape.type]));
    if (shape.type === "line") card.append(this.#directions(shape), html("details", {}, html("summary", {}, "Alerts and bearing"), ...this.#lineSettings(shape)));
    if (shape.type === "zone") card.append(this.#alerts(shape), this.#number("Seconds before an alert", shape, "dwell", 86400));
    if (shape.type === "ground") card.append(...SIDES.map((side, n) => this.#number(side, shape.metres, n, 10000)));
    card.addEventListener("focusin", () => drawing.select(shape.id));
    card.onclick = () => drawing.select(shape.id);
    this.#updates.push(() => card.classList.toggle("selected", shape.id === drawing.selected));
    return card;
  }

  #field(owner, key, properties) {
    const input = html("input", { maxLength: 200, ...properties, onchange: () => this.drawing.commit() });
    input.oninput = () => {
      owner[key] = input.type !== "number" ? input.value.replace(/[\0-\x1f]/g, " ") : input.value === "" ? null : input.valueAsNumber;
      this.drawing.announce();
    };
    this.#updates.push(() => { if (document.activeElement !== input) input.value = owner[key] ?? ""; });
    return input;
  }

  #number(text, owner, key, max) {
    return html("label", { className: "setting" }, text, this.#field(owner, key, { type: "number", min: 0, max, step: "any" }));
  }

  #directions(line) {
    const head = html("tr");
    const rows = [0, 1].map((way) => {
      const [glyph, input] = [html("span"), this.#field(line.directions, way)];
      const row = html("tr", {}, html("th", { scope: "row" }, html("label", {}, glyph, input)));
      this.#updates.push(() => {
        const [name, counts] = [waysOf(line.points)[way], this.drawing.counts.get(line.id)?.[way] ?? {}];
        glyph.textContent = GLYPHS[name];
        Object.assign(input, { placeholder: name, ariaLabel: `Name for crossing ${name}` });
        while (row.cells.length > 1) row.deleteCell(1);
        row.append(...Object.values(counts).map((count) => html("td", {}, count.toLocaleString())));
        head.replaceChildren(html("th", {}, "Direction"), ...Object.keys(counts).map((kind) => html("th", {}, kind)));
      });
      return row;
    });
    return html("table", {}, head, ...rows);
  }

  #alerts(shape) {
    const boxes = KINDS.map((kind) => html("input", { type: "checkbox", checked: shape.alert.includes(kind) }));
    const onchange = () => {
      shape.alert = KINDS.filter((_, n) => boxes[n].checked);
      this.drawing.commit();
    };
    return html("fieldset", { onchange }, html("legend", {}, "Alert on"), ...KINDS.map((kind, n) => html("label", {}, boxes[n], ` ${kind}`)));
  }

  #lineSettings(line) {
    const select = html("select", {}, html("option", {}, "either way"), html("option"), html("option"));
    select.onchange = () => {
      line.alert_direction = select.selectedIndex ? select.selectedIndex - 1 : null;
      this.drawing.commit();
    };
    const bearing = this.#number(html("span"), line, "bearing", 360);
    this.#updates.push(() => {
      const names = waysOf(line.points).map((way, n) => line.directions[n] || way);
      names.forEach((name, n) => { select.options[n + 1].textContent = name; });
      select.selectedIndex = (line.alert_direction ?? -1) + 1;
      bearing.firstChild.textContent = `Compass heading of “${names[1]}”`;
    });
    return [this.#alerts(line), html("label", { className: "setting" }, "Alert when crossed", select), bearing];
  }
}

// The shapes being edited, and their history.

import { normalOf } from "./common.js";

const NAMED = ["line", "zone"];

export class Drawing extends EventTarget {
  shapes = [];
  selected = null;
  /** By line: for each direction, the count of each kind. */
  counts = new Map();
  #history = [];
  #position = 0;
  #saved = "";
  #ids = 0;

  constructor(size, shapes) {
    super();
    this.size = size;
    this.shapes = shapes.map((shape) => ({ ...shape, id: ++this.#ids }));
    this.origins = new Map(this.shapes.map((shape) => [shape.id, shape.origin]));
    this.#history = [(this.#saved = JSON.stringify(this.shapes))];
  }

  get unsaved() { return JSON.stringify(this.shapes) !== this.#saved; }
  get canUndo() { return this.#position > 0; }
  get canRedo() { return this.#position < this.#history.length - 1; }

  /** "moved" is for each step of a gesture, and "rebuilt" for when shapes have come, gone or been replaced. */
  announce(type = "moved") { this.dispatchEvent(new Event(type)); }

  /** End a step that can be undone. */
  commit(type) {
    const now = JSON.stringify(this.shapes);
    if (now !== this.#history[this.#position]) this.#history.splice(++this.#position, Infinity, now);
    this.announce(type);
  }

  travel(steps) {
    this.commit();
    if (!this.#history[this.#position + steps]) return;
    this.shapes = JSON.parse(this.#history[(this.#position += steps)]);
    this.announce("rebuilt");
  }

  select(id) {
    if (id === this.selected) return;
    this.selected = id;
    this.announce();
  }

  add(type, points) {
    let number = 1;
    while (this.shapes.some((shape) => shape.name.toLowerCase() === `${type} ${number}`)) number++;
    const name = NAMED.includes(type) ? `${type} ${number}` : "";
    const metres = type === "ground" ? Array(5).fill(null) : [];
    this.selected = ++this.#ids;
    const blank = { directions: ["", ""], bearing: null, alert: [], alert_direction: null, dwell: null };
    this.shapes.push({ id: this.selected, type, name, points, metres, ...blank });
    this.commit("rebuilt");
  }

  remove(shape) {
    this.shapes = this.shapes.filter((other) => other !== shape);
    this.commit("rebuilt");
  }

  inside(point) { return point.map((value, axis) => Math.max(0, Math.min(this.size[axis], Math.round(value)))); }

  /** Move one of the points `from`, or with no `corner` all of them, as far as the picture allows. */
  shift(shape, from, corner, by) {
    const moving = corner === undefined ? from : [from[corner]];
    const step = by.map((value, axis) => {
      const values = moving.map((point) => point[axis]);
      return Math.max(-Math.min(...values), Math.min(this.size[axis] - Math.max(...values), Math.round(value)));
    });
    const points = from.map((point) => (moving.includes(point) ? point.map((v, axis) => +(v + step[axis]).toFixed(2)) : point));
    if (shape.type === "line") {
      if (String(points[0]) === String(points[1])) return;
      // Past a diagonal, "left" becomes "down". What was said about a side stays with that side.
      const [before, after] = [normalOf(shape.points), normalOf(points)];
      if (before[0] * after[0] + before[1] * after[1] < 0) {
        shape.directions.reverse();
        if (shape.alert_direction !== null) shape.alert_direction ^= 1;
        if (shape.bearing !== null) shape.bearing = (shape.bearing + 180) % 360;
      }
    }
    shape.points = points;
    this.announce();
  }

  /** Have `write` store the shapes. They stay editable meanwhile, and their history outlasts the save. */
  async save(write) {
    const text = JSON.stringify(this.shapes);
    const sent = JSON.parse(text).map((shape) => ({ ...shape, origin: this.origins.get(shape.id) ?? null }));
    const answer = await write(sent);
    // The file keeps its tables in their order, and gains the new ones after them.
    sent.sort((a, b) => (a.origin ?? 1e9) - (b.origin ?? 1e9));
    this.origins = new Map(sent.map((shape) => [shape.id, sent.filter((s) => s.type === shape.type).indexOf(shape)]));
    this.#saved = text;
    return answer;
  }
}

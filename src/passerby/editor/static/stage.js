// The picture, and drawing on it by mouse, touch and keyboard.

import { $, arrows, label, middleOf, set, svg, unitOf, waysOf } from "./common.js";

const POINTS = { line: 2, ground: 4 };
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NEAR = 10;

const isPolygon = (type) => !(type in POINTS);
const total = (byKind) => Object.values(byKind).reduce((sum, count) => sum + count, 0);

export class Stage {
  tool = null;
  placed = [];
  #pointer = null;
  #drag = null;

  constructor(drawing) {
    this.drawing = drawing;
    this.node = set($("stage"), { viewBox: [0, 0, ...drawing.size].join(" ") });
    this.node.style.setProperty("--shape", drawing.size[0] / drawing.size[1]);
    set($("picture"), { width: drawing.size[0], height: drawing.size[1], href: "picture.jpg" });
    this.node.onpointerdown = (event) => event.isPrimary && event.button === 0 && this.#press(event);
    this.node.onpointermove = (event) => event.isPrimary && this.#move(event);
    this.node.onpointerup = this.node.onpointercancel = (event) => event.isPrimary && this.#release(event);
    this.node.onkeydown = (event) => this.#key(event);
    this.node.addEventListener("focusin", (event) => drawing.select(this.#part(event).shape?.id ?? null));
    new ResizeObserver(() => this.render()).observe(this.node);
  }

  use(tool) {
    [this.tool, this.placed, this.#pointer] = [tool, [], null];
    this.drawing.announce();
  }

  get canFinish() { return Boolean(this.tool) && isPolygon(this.tool) && this.placed.length >= 3; }

  finish(type = this.tool, points = this.placed) {
    this.use(null);
    this.drawing.add(type, points);
    this.focus(this.drawing.selected);
  }

  /** For the keyboard: a shape in the middle, to be moved from there. */
  addInMiddle(type) {
    const shares = type === "line" ? [[0.5, 0.25], [0.5, 0.75]] : [[0.35, 0.4], [0.65, 0.4], [0.65, 0.7], [0.35, 0.7]];
    this.finish(type, shares.map((point) => this.drawing.inside(point.map((share, axis) => share * this.drawing.size[axis]))));
  }

  focus(id, corner = "") {
    this.node.querySelector(`[data-part="${id}:${corner}"]`)?.focus({ preventScroll: true });
  }

  showPaths(paths) {
    $("paths").replaceChildren(...paths.map(({ kind, points }) => svg("polyline", { class: kind, points: points.join(" ") })));
  }

  render() {
    const [unit, groups] = [unitOf(this.node), this.drawing.shapes.map((shape) => [shape, shape.type === "line"])];
    // Lines lie over areas, so that they can always be picked up.
    const wanted = groups.sort((a, b) => a[1] - b[1]).map(([shape]) => this.#shape(shape, unit));
    const sketch = [...this.placed, ...(this.placed.length && this.#pointer ? [this.#pointer] : [])];
    wanted.push(svg("g", { class: `sketch ${this.tool}` }, svg("polyline", { class: "outline", points: sketch.join(" ") }),
      ...this.placed.map(([cx, cy]) => svg("circle", { class: "dot", cx, cy, r: 5 * unit }))));
    patch($("shapes"), svg("g", {}, ...wanted));
    this.node.classList.toggle("placing", Boolean(this.tool));
  }

  #shape(shape, unit) {
    const { id, type, points } = shape;
    const [view, name, selected] = [[0, 0, ...this.drawing.size], shape.name || type, id === this.drawing.selected];
    const part = (corner, text) => ({ "data-part": `${id}:${corner}`, tabindex: 0, role: "button", "aria-label": text });
    const group = svg("g", { class: `${type} ${selected ? "selected" : ""}` },
      svg("polygon", { class: "grip", points: points.join(" "), ...part("", name) }),
      svg("polygon", { class: "outline", points: points.join(" ") }));
    points.forEach(([cx, cy], corner) => group.append(
      svg("circle", { class: "handle", cx, cy, r: 18 * unit, ...part(corner, `${name}, point ${corner + 1}`) }),
      svg("circle", { class: "dot", cx, cy, r: (selected ? 6 : 4) * unit })));
    if (type === "line") {
      const counts = this.drawing.counts.get(id);
      const captions = waysOf(points).map((way, n) => `${counts ? total(counts[n]).toLocaleString() : ""} ${shape.directions[n] || way}`.trim());
      const [x, y] = points[+(points[1][1] < points[0][1])];
      group.append(...arrows(points, captions, unit, view), label(name, [x, y - 9 * unit], [0, -1], unit, view));
    } else if (type === "ground") {
      group.append(svg("polyline", { class: "outline", points: `${points[0]} ${points[2]}` }),
        ...points.map(([x, y], n) => label("ABCD"[n], [x, y - 9 * unit], [0, -1], unit, view)));
    } else {
      group.append(label(name, middleOf(points), [0, 0], unit, view));
      if (selected) points.forEach((point, n) => {
        const [cx, cy] = middleOf([point, points[(n + 1) % points.length]]);
        group.append(svg("circle", { class: "more", cx, cy, r: 5 * unit, "data-part": `${id}:${n}:after` }));
      });
    }
    return group;
  }

  #at(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.node.getScreenCTM().inverse());
    return [x, y];
  }

  #near(a, b) { return Math.hypot(a[0] - b[0], a[1] - b[1]) < Math.max(NEAR * unitOf(this.node), 2); }

  #part(event) {
    const [id, corner, after] = (event.target.dataset.part ?? "").split(":");
    return { shape: this.drawing.shapes.find((shape) => shape.id === +id), corner: corner ? +corner : undefined, after };
  }

  #press(event) {
    this.node.setPointerCapture(event.pointerId);
    if (this.tool) return this.#place(this.drawing.inside(this.#at(event)));
    let { shape, corner, after } = this.#part(event);
    if (shape) {
      event.preventDefault();
      if (after) shape.points.splice(++corner, 0, this.drawing.inside(this.#at(event)));
      this.#drag = { shape, corner, from: shape.points, start: this.#at(event) };
      this.drawing.announce();
      this.focus(shape.id, corner);
    }
    this.drawing.select(shape?.id ?? null);
  }

  #place(point) {
    const again = [this.placed[0], this.placed.at(-1)].some((other) => other && this.#near(other, point));
    if (!again) this.placed.push(point);
    if (again ? this.canFinish : this.placed.length === POINTS[this.tool]) this.finish();
    else this.drawing.announce();
  }

  #move(event) {
    const point = this.#at(event);
    if (this.#drag) {
      const { shape, corner, from, start } = this.#drag;
      this.drawing.shift(shape, from, corner, [point[0] - start[0], point[1] - start[1]]);
    } else if (this.tool) {
      this.#pointer = point;
      this.render();
    }
  }

  #release(event) {
    if (this.#drag) this.drawing.commit();
    else if (this.tool === "line" && this.placed.length && event.type === "pointerup") this.#place(this.drawing.inside(this.#at(event)));
    this.#drag = null;
  }

  #key(event) {
    const { shape, corner } = this.#part(event);
    if (!shape) return;
    if (event.key in STEPS) {
      this.drawing.shift(shape, shape.points, corner, STEPS[event.key].map((step) => step * (event.shiftKey ? 10 : 1)));
      this.node.onkeyup = () => this.drawing.commit();
    } else if (event.key === "Delete" || event.key === "Backspace") {
      if (corner !== undefined && isPolygon(shape.type) && shape.points.length > 3) {
        shape.points.splice(corner, 1);
        this.drawing.commit();
        this.focus(shape.id);
      } else this.drawing.remove(shape);
    } else if (event.key === "+" && corner !== undefined && isPolygon(shape.type)) {
      const next = shape.points[(corner + 1) % shape.points.length];
      shape.points.splice(corner + 1, 0, this.drawing.inside(middleOf([shape.points[corner], next])));
      this.drawing.commit();
      this.focus(shape.id, corner + 1);
    } else return;
    event.preventDefault();
  }
}

/** Make a node's children like another's. Those that can stay do, so that focus and a finger's hold survive. */
function patch(node, wanted) {
  const children = [...wanted.childNodes];
  children.forEach((child, index) => {
    const old = node.childNodes[index];
    if (!old) node.append(child);
    else if (old.nodeName !== child.nodeName || !old.attributes || old.dataset.part !== child.dataset.part) old.replaceWith(child);
    else patch(set(old, Object.fromEntries([...child.attributes].map(({ name, value }) => [name, value]))), child);
  });
  while (node.childNodes.length > children.length) node.lastChild.remove();
}

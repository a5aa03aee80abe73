// What both pages share. Users' text only ever becomes a text node or a property, never markup.

export const $ = (id) => document.getElementById(id);

export function html(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  set(node, attributes).append(...children);
  return node;
}

export function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** GET, or POST if there is a body. A failure throws the server's sentence. */
export async function ask(url, body) {
  const headers = { "Content-Type": "application/json", "X-Requested-With": "passerby" };
  const options = body === undefined ? {} : { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("Passerby is not answering; check that it is still running.");
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Error(answer?.detail ?? `Passerby answered with error ${response.status}.`);
  return answer;
}

export function say(news = "") {
  $("message").className = news instanceof Error ? "error" : "";
  $("message").textContent = news.message ?? news;
  if (news instanceof Error) $("message").scrollIntoView({ block: "nearest" });
}

export function duration(seconds) {
  const [unit, size] = [["days", 86400], ["hours", 3600], ["minutes", 60]].find(([, s]) => seconds >= 2 * s) ?? ["seconds", 1];
  return `${+(seconds / size).toFixed(size > 60 ? 1 : 0)} ${unit}`;
}

export const isTyping = (event) => event.target.matches("select, input:not([type=checkbox], [type=range])");

/** Screen pixels are this many of the picture's. Marks are sized by it, so that they look alike on any screen. */
export const unitOf = (stage) => 1 / (stage.getScreenCTM()?.a || 1);

const isUpright = ([[x1, y1], [x2, y2]]) => Math.abs(y2 - y1) > Math.abs(x2 - x1);

export const waysOf = (points) => (isUpright(points) ? ["left", "right"] : ["up", "down"]);

export const GLYPHS = { left: "←", right: "→", up: "↑", down: "↓" };

/** The unit vector across a line, in its second direction. */
export function normalOf(points) {
  const [x, y] = [points[0][0] - points[1][0], points[0][1] - points[1][1]];
  const scale = Math.sign(isUpright(points) ? y : -x) / (Math.hypot(x, y) || 1);
  return [y * scale, -x * scale];
}

export const middleOf = (points) => [0, 1].map((axis) => points.reduce((sum, p) => sum + p[axis], 0) / points.length);

/** Text beside a point, on the side given by a unit vector, and moved if need be to stay within the view. */
export function label(text, [x, y], [dx, dy], unit, view) {
  const short = text.length > 30 ? `${text.slice(0, 29)}…` : text;
  const half = [short.length * 3.9 * unit, 9 * unit];
  const [cx, cy] = [x + dx * half[0], y + dy * half[1]].map((value, axis) =>
    Math.max(view[axis] + half[axis], Math.min(view[axis + 2] - half[axis], value)));
  return svg("text", { x: cx, y: cy, "font-size": 14 * unit, "stroke-width": 3.5 * unit }, short);
}

/** An arrow out of each side of a line, with a caption. They stand apart, so that captions at an edge do not meet. */
export function arrows(points, captions, unit, view) {
  const [normal, [a, b]] = [normalOf(points), points];
  const apart = Math.min(14 * unit / (Math.hypot(b[0] - a[0], b[1] - a[1]) || 1), 0.4);
  return [-1, 1].flatMap((sign, way) => {
    const [dx, dy] = normal.map((value) => value * sign);
    const [x, y] = a.map((value, axis) => value + (b[axis] - value) * (0.5 + sign * apart));
    const transform = `matrix(${dx * unit} ${dy * unit} ${-dy * unit} ${dx * unit} ${x} ${y})`;
    const tip = [x + dx * 34 * unit, y + dy * 34 * unit];
    return [svg("path", { class: "arrow", d: "M0-2H18V-7L30 0 18 7V2H0Z", transform }), label(captions[way], tip, [dx, dy], unit, view)];
  });
}

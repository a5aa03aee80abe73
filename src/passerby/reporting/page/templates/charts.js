// Draws each element of class "chart" from the JSON in its article. Names reach the page only as text.
"use strict";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const number = (value) => (value == null ? "–" : value.toLocaleString("en", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 }));
const HOURS = Array.from({ length: 24 }, (_, hour) => `${String(hour).padStart(2, "0")}:00`);
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const PARTLY = 0.9;
const SCREEN = { width: "auto", height: "auto" };

/** The sum of some series, which is null wherever all of them are. */
function sum(series) {
  return series[0].map((_, step) =>
    series.reduce((total, values) => (values[step] == null ? total : total + values[step]), null),
  );
}

/** One series for each kind, from values by line, direction and kind. A choice is "", "line" or "line,direction". */
function byKind(values, choice) {
  const [line, direction] = choice ? choice.split(",").map(Number) : [];
  const ways = (line == null ? values.flat() : values[line]).filter((_, way) => direction == null || way === direction);
  return ways[0].map((_, kind) => sum(ways.map((way) => way[kind])));
}

function tooltip(title, rows) {
  const box = document.createElement("div");
  box.appendChild(document.createElement("b")).textContent = title;
  for (const row of rows) box.appendChild(document.createElement("div")).textContent = row;
  return box;
}

/** The options that all charts share. `ticks` maps steps to the labels along the axis, and `remark` ends a tooltip. */
function plot(labels, series, { ticks, remark = () => [], unit = "", whole = false, edge = true } = {}) {
  const text = { color: colour("quiet"), fontSize: 12 };
  const interval = ticks ? (step) => step in ticks : "auto";
  return {
    animation: false,
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    grid: { left: 2, right: 14, top: 10, bottom: 6, outerBoundsMode: "same", outerBoundsContain: "axisLabel" },
    tooltip: {
      trigger: "axis",
      confine: true,
      textStyle: { color: colour("ink"), fontSize: 13 },
      formatter: ([{ dataIndex: step }]) => {
        const known = series.filter(({ name, data }) => name && data[step] != null);
        return tooltip(labels[step], [...known.map(({ name, data }) => `${name}: ${number(data[step])}${unit}`), ...remark(step)]);
      },
    },
    xAxis: {
      type: "category",
      data: labels.map((_, step) => step),
      boundaryGap: edge,
      axisLine: { lineStyle: { color: colour("quiet") } },
      axisTick: { show: Boolean(ticks), interval, alignWithLabel: !edge },
      axisLabel: { ...text, interval, hideOverlap: true, textMargin: [0, 5], width: 130, overflow: "truncate", formatter: (step) => (ticks ?? labels)[step] },
    },
    yAxis: {
      minInterval: whole ? 1 : 0,
      splitNumber: 4,
      axisLabel: { ...text, formatter: (value) => number(value) + unit },
      splitLine: { lineStyle: { color: colour("rule") } },
    },
    series,
  };
}

const bars = (kinds, values) =>
  kinds.map(([kind, name], index) => ({
    type: "bar", name, data: values[index], stack: "kinds", color: colour(kind), barMaxWidth: 56, z: 3,
    barCategoryGap: values[index].length > 120 ? "0%" : "22%", emphasis: { disabled: true },
  }));

const curve = (name, data, color, more = {}) => ({
  type: "line", name, data, color, symbol: "circle", z: 3, emphasis: { disabled: true }, showAllSymbol: true,
  // A value with no neighbour makes no line, so it is a dot.
  symbolSize: (_, { dataIndex: step }) => (data[step - 1] == null && data[step + 1] == null ? 6 : 0),
  ...more,
});

/** Puts a full-height mark behind each step of a chart that has a state. */
function marked(option, states, jumps = []) {
  const hatch = { color: colour("hatch"), dashArrayX: [1, 0], dashArrayY: [1, 3], rotation: -Math.PI / 4 };
  const plain = (color) => ({ color, borderColor: color, borderWidth: 0.6 });
  const fills = { "Not watched": { color: "#fff", decal: hatch }, Partly: plain("#e3e7eb"), "Left out": plain(colour("left-out")) };
  const marks = Object.entries(fills).map(([name, itemStyle]) => ({
    type: "bar", xAxisIndex: 1, yAxisIndex: 1, data: states.map((state) => (state === name ? 1 : null)),
    itemStyle, stack: "marks", barCategoryGap: "0%", silent: true, z: 1,
  }));
  marks[0].markLine = {
    symbol: "none", lineStyle: { color: colour("ink") }, data: jumps.map((xAxis) => ({ xAxis })),
    label: { formatter: "Months later", position: "insideEndBottom" },
  };
  return {
    ...option,
    xAxis: [option.xAxis, { type: "category", data: option.xAxis.data, show: false, axisPointer: { show: false } }],
    yAxis: [option.yAxis, { max: 1, show: false }],
    series: [...option.series, ...marks],
  };
}

function overTime({ kinds, time }, values, whole) {
  const { labels, ticks, coverage, leftOut = [], jumps, running } = time;
  const states = coverage.map((share, step) =>
    leftOut.includes(step) ? "Left out" : !share ? "Not watched" : share < PARTLY ? "Partly" : "",
  );
  const series = running
    ? kinds.map(([kind, name], index) => curve(name, values[index], colour(kind), { step: "end" }))
    : bars(kinds, values);
  const remark = (step) =>
    coverage[step] === 1 ? [] : [coverage[step] ? `${Math.floor(100 * coverage[step])}% watched` : states[step]];
  return marked(plot(labels, series, { ticks, remark, whole, edge: !running }), states, jumps);
}

function byWeekday(kinds, values) {
  const states = sum(values).map((total) => (total == null ? "Not watched" : ""));
  return marked(plot(WEEKDAYS, bars(kinds, values), { remark: (step) => [states[step]] }), states);
}

const byHour = (series) =>
  plot(HOURS.map((hour, step) => `${hour}–${HOURS[step + 1] ?? "24:00"}`), series, {
    ticks: Object.fromEntries([...HOURS.entries()].filter(([hour]) => hour % 3 === 0)),
    edge: false,
  });

const CHARTS = {
  time: (site, choices) => overTime(site, byKind(site.time.values, choices.lines), true),
  present: (site, choices) => overTime(site, byKind(site.time.present, choices.zones), false),
  weekdays: (site, choices) => byWeekday(site.kinds, byKind(site.weekdays, choices.lines)),
  hours: (site, choices) =>
    byHour(
      [["Mon–Fri", "solid"], ["Sat–Sun", "dashed"]].flatMap(([days, type], part) =>
        byKind(site.hours[part], choices.lines).map((values, index) => {
          const [kind, name] = site.kinds[index];
          return curve(`${name}, ${days}`, values, colour(kind), { lineStyle: { type, width: part ? 1.6 : 2.4 } });
        }),
      ),
    ),
  speeds: ({ kinds, speeds: { values } }) =>
    plot(
      values[0].map((_, speed) => `${speed}–${speed + 1} km/h`),
      kinds.map(([kind, name], index) => curve(name, values[index], colour(kind), { step: "end", areaStyle: { opacity: 0.18 } })),
      { unit: "%", edge: false, ticks: Object.fromEntries(values[0].map((_, speed) => [speed, speed ? `${speed}` : "0 km/h"]).filter(([speed]) => speed % 5 === 0)) },
    ),
  sites: (_, choices) =>
    byHour(
      SITES.flatMap(({ name, hours, kinds }, index) => {
        const chosen = hours ? byKind(hours[2], "").filter((_, kind) => !choices.kinds || kinds[kind][0] === choices.kinds) : [];
        return chosen.length ? [curve(name, sum(chosen), colour(`site${index % 7}`), { lineStyle: { width: 2.4 } })] : [];
      }),
    ),
};

const dataOf = (article) => ({ name: article.querySelector("h1").textContent, ...JSON.parse(article.querySelector("script")?.textContent ?? "{}") });
const SITES = [...document.querySelectorAll(".site")].map(dataOf);

for (const article of document.querySelectorAll("article")) {
  const site = dataOf(article);
  for (const element of article.querySelectorAll(".chart")) {
    const chart = echarts.init(element, null, { renderer: "svg" });
    const draw = () => {
      const choices = Object.fromEntries([...article.querySelectorAll("select")].map((each) => [each.dataset.choice, each.value]));
      chart.setOption(CHARTS[element.dataset.chart](site, choices), true);
    };
    draw();
    article.addEventListener("change", draw);
    // A browser lays out its printed pages without running scripts, so the chart is sized for paper beforehand.
    let size = SCREEN;
    const fit = (to) => {
      chart.resize((size = to));
      chart.getZr().flush();
      element.querySelector("svg").setAttribute("viewBox", `0 0 ${chart.getWidth()} ${chart.getHeight()}`);
    };
    const halved = element.closest(".pair")?.children.length > 1;
    new ResizeObserver(() => fit(size)).observe(element);
    addEventListener("beforeprint", () => fit({ width: halved ? 360 : 760, height: 220 }));
    addEventListener("afterprint", () => fit(SCREEN));
  }
}

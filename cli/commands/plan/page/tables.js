// The page's words and tables. Names come from untrusted files, so they only ever become text nodes.
/* global plan, buffers, timeWord, liveAt, formatBytes, formatCount, colourOf */
/* exported element, describeTime, fillPage */
"use strict";

// More would make a browser slow, and nobody reads so many.
const MOST_ROWS = 2000;
const PEAK_ROWS = 25;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function table(headings, rows, most) {
  const isNumber = column => rows.length > 0 && typeof rows[0][column] === "number";
  const row = (tag, values) => element("tr", "", ...values.map((value, column) => element(
    tag, isNumber(column) ? "number" : "", typeof value === "number" ? formatCount(value) : value)));
  const body = rows.slice(0, most).map(values => row("td", values));
  const rest = rows.length > most ? `and ${formatCount(rows.length - most)} more` : "";
  return element("div", "", element("table", "", row("th", headings), ...body),
    element("div", "faint", rest));
}

function describeTime(time) {
  const step = plan.model && plan.model.steps[time];
  return `${timeWord} ${formatCount(time)}${step ? ` (${step.operators.join(" + ")})` : ""}`;
}

function fillFigures() {
  const excess = (100 * (plan.arena / plan.bound - 1)).toPrecision(2);
  const figures = [
    ["arena", plan.arena, plan.optimal ? "proven optimal" : `${excess}% above the bound`],
    ["lower bound", plan.bound, `of ${formatCount(buffers.length)} buffers`],
  ];
  const model = plan.model;
  if (model) {
    figures.push(
      ["working set", model.arena_bytes + model.io_bytes + model.state_bytes, "with I/O and state"],
      ["layerwise bound", model.layerwise_bound_bytes, "one layer at a time"],
      ["total", model.total_bytes, `with weights; ${model.isa}, threads: ${model.threads}`]);
  }
  document.getElementById("figures").append(...figures.map(([name, bytes, remark]) => element(
    "div", "", name, element("b", "", formatBytes(bytes)),
    element("span", "faint", `${formatCount(bytes)} bytes, ${remark}`))));
}

function fillLegend() {
  const entry = (sample, text) => {
    const swatch = element("span", "swatch");
    swatch.style.background = colourOf(sample);
    return element("span", "", swatch, text);
  };
  const storages = [...new Set(buffers.map(buffer => buffer.storage))];
  document.getElementById("controls").append(
    ...storages.map(storage => entry({storage}, storage)), entry({isAtPeak: true}, "at the peak"));
}

function fillPeak() {
  const peak = buffers.filter(buffer => buffer.isAtPeak);
  peak.sort((one, other) => other.bytes - one.bytes);
  const bytes = formatBytes(liveAt(plan.peakTime));
  document.getElementById("peak-title").textContent = peak.length === 0 ? "The arena is empty" :
    `The peak: ${bytes} at ${describeTime(plan.peakTime)}`;
  const isWhole = tensor => tensor.storage === "auxiliary";
  const shapeOf = buffer => (buffer.tensors.find(isWhole) || {form: ""}).form;
  const rows = peak.map(buffer => [
    buffer.bytes, `${(100 * buffer.bytes / plan.arena).toFixed(1)}%`, buffer.offset,
    `${formatCount(buffer.begin)} to ${formatCount(buffer.end - 1)}`, buffer.storage,
    ...plan.model ? [shapeOf(buffer)] : [], buffer.name]);
  const headings = ["bytes", "of the arena", "offset", "live",
    ...plan.model ? ["storage", "tensor"] : ["kind"], "name"];
  document.getElementById("peak").append(table(headings, rows, PEAK_ROWS));
}

function addDetails(title, headings, rows) {
  document.getElementById("details").append(element("details", "",
    element("summary", "", `${title} (${formatCount(rows.length)})`),
    table(headings, rows, MOST_ROWS)));
}

function fillModel(model) {
  addDetails("Groups", ["group", "steps", "live bytes", "scratch", "threads", "ends because"],
    model.groups.map((group, index) => [index,
      `${group.first_step} to ${group.first_step + group.step_count - 1}`, liveAt(group.first_step),
      group.scratch_bytes, `${group.threads}${group.private_bands ? ", private bands" : ""}`,
      group.end_text]));
  addDetails("Steps", ["step", "group", "band rows", "MACs", "operators", "kernel", "storage", "output"],
    model.steps.map(step => [step.step, step.group, step.band_rows, step.macs,
      step.operators.join(" + "), step.kernel, step.output.storage, step.output.name]));
  addDetails("Tensors", ["bytes", "storage", "tensor", "name"],
    model.tensors.map(tensor => [tensor.bytes, tensor.storage, tensor.form, tensor.name]));
}

function fillPage() {
  document.title = `${plan.title}: memory plan`;
  document.getElementById("title").textContent = plan.title;
  fillFigures();
  fillLegend();
  fillPeak();
  if (plan.model) {
    fillModel(plan.model);
  }
}

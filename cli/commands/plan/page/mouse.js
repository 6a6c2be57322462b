// Hovering, zooming and searching; and the start of the page.
/* global plan, pieces, whole, liveAt, formatBytes, formatCount */
/* global Chart, drawLayout, drawCurve, element, describeTime, fillPage */
"use strict";

const MOST_TENSORS_IN_TIP = 8;
const LONGEST_NAME_IN_TIP = 120;
const LEAST_DRAG = 5;
// A buffer thinner than a pixel is found from this many pixels away.
const REACH = 2;

const layoutCanvas = document.getElementById("layout");
const curveCanvas = document.getElementById("curve");
const search = document.getElementById("search");
const tip = document.getElementById("tip");
let layout = null;
let curve = null;
let dragStart = null;

function show(view) {
  const word = search.value.toLowerCase();
  const matches = item => item.name.toLowerCase().includes(word);
  layout = new Chart(layoutCanvas, view);
  drawLayout(layout, buffer => matches(buffer) || buffer.tensors.some(matches));
  curve = new Chart(curveCanvas, {...view, low: 0, high: whole.high * 1.1});
  drawCurve(curve);
}

function bufferAt({time, offset}) {
  const {begin, end, low, high} = layout.view;
  let nearest = null;
  let least = REACH;
  for (const piece of pieces) {
    const across = Math.max(piece.begin - time, time - piece.end, 0) * layout.width / (end - begin);
    const up = Math.max(piece.low - offset, offset - piece.high, 0) * layout.height / (high - low);
    if (across + up <= least) {
      nearest = piece.buffer;
      least = across + up;
    }
  }
  return nearest;
}

function shorten(name) {
  return name.length > LONGEST_NAME_IN_TIP ? `${name.slice(0, LONGEST_NAME_IN_TIP)}…` : name;
}

function describeGroup(time) {
  const step = plan.model && plan.model.steps[time];
  return step ? `group ${step.group} ends because ${plan.model.groups[step.group].end_text}` : "";
}

function describeBuffer(buffer) {
  const tensors = buffer.tensors.slice(0, MOST_TENSORS_IN_TIP);
  const more = buffer.tensors.length - tensors.length;
  const heading = (name, remark) => element("div", "", element("b", "", shorten(name)), ` ${remark}`);
  return [
    ...tensors.length === 0 ? [heading(buffer.name, buffer.storage)] : [],
    ...tensors.map(tensor => heading(tensor.name, `${tensor.form}, ${tensor.storage}`)),
    ...more > 0 ? [element("div", "", `and ${more} more`)] : [],
    element("div", "", `${formatCount(buffer.bytes)} bytes at offset ${formatCount(buffer.offset)}`),
    element("div", "", `live from ${describeTime(buffer.begin)} to ${describeTime(buffer.end - 1)}`),
  ];
}

function showTip(event, chart) {
  const point = chart.pointAt(event);
  const time = Math.floor(point.time);
  const buffer = chart === layout ? bufferAt(point) : null;
  tip.replaceChildren(...buffer ? describeBuffer(buffer) : [],
    element("div", "faint", `${formatBytes(liveAt(time))} live at ${describeTime(time)}`),
    element("div", "faint", describeGroup(time)));
  tip.hidden = point.time < chart.view.begin || point.time >= chart.view.end;
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${Math.max(Math.min(event.clientY + 14, innerHeight - tip.offsetHeight), 0)}px`;
}

// A drag along one axis zooms only that one.
function draggedView(end) {
  const chart = dragStart.target === layoutCanvas ? layout : curve;
  const [one, other] = [chart.pointAt(dragStart), chart.pointAt(end)];
  const view = {...layout.view};
  if (Math.abs(end.clientX - dragStart.clientX) >= LEAST_DRAG) {
    view.begin = Math.floor(Math.min(one.time, other.time));
    view.end = Math.ceil(Math.max(one.time, other.time));
  }
  if (chart === layout && Math.abs(end.clientY - dragStart.clientY) >= LEAST_DRAG) {
    view.low = Math.max(Math.floor(Math.min(one.offset, other.offset)), 0);
    view.high = Math.max(Math.ceil(Math.max(one.offset, other.offset)), view.low + 1);
  }
  return view;
}

function showSelection(event) {
  const band = document.getElementById("band");
  band.hidden = !dragStart;
  if (dragStart) {
    band.style.left = `${Math.min(event.clientX, dragStart.clientX)}px`;
    band.style.top = `${Math.min(event.clientY, dragStart.clientY)}px`;
    band.style.width = `${Math.abs(event.clientX - dragStart.clientX)}px`;
    band.style.height = `${Math.abs(event.clientY - dragStart.clientY)}px`;
  }
}

function showPeak() {
  const reach = Math.max(Math.ceil((whole.end - whole.begin) / 100), 3);
  show({...whole, begin: Math.max(plan.peakTime - reach, whole.begin),
    end: Math.min(plan.peakTime + 1 + reach, whole.end)});
}

for (const canvas of [layoutCanvas, curveCanvas]) {
  canvas.onmousemove = event => showTip(event, canvas === layoutCanvas ? layout : curve);
  canvas.onmouseleave = () => {
    tip.hidden = true;
  };
  canvas.onmousedown = event => {
    dragStart = event.button === 0 ? event : null;
    event.preventDefault();
  };
  canvas.ondblclick = () => show(whole);
}
window.onmousemove = showSelection;
window.onmouseup = event => {
  if (dragStart) {
    show(draggedView(event));
    dragStart = null;
    showSelection(event);
  }
};
window.onresize = () => show(layout.view);
matchMedia("(prefers-color-scheme: dark)").onchange = window.onresize;
search.oninput = window.onresize;
document.getElementById("to-peak").onclick = showPeak;
document.getElementById("to-whole").onclick = () => show(whole);

fillPage();
show(whole);

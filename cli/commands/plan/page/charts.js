// Draws the two charts, on canvases, since a plan may have a million buffers.
/* global plan, pieces, liveBytes, whole, formatBytes, formatCount */
/* exported Chart, drawLayout, drawCurve, colourOf */
"use strict";

const MARGIN = {left: 84, right: 12, top: 6, bottom: 22};
const HUES = {scratch: 150, workspace: 150, "graph-input": 275, "graph-output": 275,
  "summary-input": 315, "output-only": 180};
const COMMON_HUE = 214;
const PEAK_HUE = 22;

function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

// `shade` tells neighbours apart where they are too small for outlines.
function colourOf(buffer, shade = 2) {
  const hue = buffer.isAtPeak ? PEAK_HUE : HUES[buffer.storage] || COMMON_HUE;
  return `hsl(${hue}, ${buffer.isAtPeak ? 85 : 48}%, ${56 + 5 * shade}%)`;
}

function ticks(first, last, step) {
  const start = Math.ceil(first / step);
  const count = Math.max(Math.floor(last / step) - start + 1, 0);
  return Array.from({length: count}, (unused, index) => (start + index) * step);
}

function decimalStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * [1, 2, 5, 10].find(factor => factor * power >= least);
}

// A cleared canvas that shows the times `begin` to `end` and the bytes `low` to `high`.
class Chart {
  constructor(canvas, view) {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.view = view;
    this.width = canvas.clientWidth - MARGIN.left - MARGIN.right;
    this.height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.translate(MARGIN.left, MARGIN.top);
    this.pen.font = "11px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
    this.drawAxes();
    this.pen.rect(0, 0, this.width, this.height);
    this.pen.clip();
    this.drawGroups();
  }

  // Far outside the chart, a canvas loses precision.
  x(time) {
    const share = (time - this.view.begin) / (this.view.end - this.view.begin);
    return Math.min(Math.max(share * this.width, -2), this.width + 2);
  }

  y(bytes) {
    const share = (this.view.high - bytes) / (this.view.high - this.view.low);
    return Math.min(Math.max(share * this.height, -2), this.height + 2);
  }

  // The time and offset under a mouse event.
  pointAt(event) {
    const box = this.pen.canvas.getBoundingClientRect();
    const across = (event.clientX - box.left - MARGIN.left) / this.width;
    const down = (event.clientY - box.top - MARGIN.top) / this.height;
    const {begin, end, low, high} = this.view;
    return {time: begin + across * (end - begin), offset: high - down * (high - low)};
  }

  drawAxes() {
    const {pen, view} = this;
    const ink = themeColour("faint");
    const byteStep = 2 ** Math.ceil(Math.log2(Math.max((view.high - view.low) * 28 / this.height, 1)));
    const digits = 3 + Math.floor(Math.log10(view.high / (view.high - view.low)));
    pen.textAlign = "right";
    for (const bytes of ticks(view.low, view.high, byteStep)) {
      pen.fillStyle = themeColour("rule");
      pen.fillRect(0, Math.round(this.y(bytes)), this.width, 1);
      pen.fillStyle = ink;
      pen.fillText(formatBytes(bytes, digits + 1), -6, this.y(bytes));
    }
    pen.textAlign = "center";
    const timeStep = decimalStep((view.end - view.begin) * 80 / this.width);
    for (const time of ticks(view.begin, view.end - 0.5, timeStep)) {
      pen.fillText(formatCount(time), this.x(time + 0.5), this.height + 12);
    }
    pen.textAlign = "left";
  }

  // Every other group has a darker ground.
  drawGroups() {
    this.pen.fillStyle = "#8882";
    (plan.model ? plan.model.groups : []).forEach((group, index) => {
      const left = this.x(group.first_step);
      const width = this.x(group.first_step + group.step_count) - left;
      this.pen.fillRect(left, 0, index % 2 * width, this.height);
    });
  }

  // Dashed lines for the lower bound and the time of the peak.
  drawGuides() {
    const {pen} = this;
    pen.strokeStyle = themeColour("peak");
    pen.fillStyle = pen.strokeStyle;
    pen.setLineDash([5, 4]);
    pen.beginPath();
    pen.moveTo(0, this.y(plan.bound));
    pen.lineTo(this.width, this.y(plan.bound));
    pen.moveTo(this.x(plan.peakTime + 0.5), 0);
    pen.lineTo(this.x(plan.peakTime + 0.5), this.height);
    pen.stroke();
    pen.textAlign = "right";
    if (plan.bound <= this.view.high) {
      pen.fillText("lower bound", this.width - 4, this.y(plan.bound) - 7);
    }
  }
}

function drawLabel(pen, name, left, top, width, height) {
  const room = Math.floor((width - 8) / 6.2);
  if (room >= Math.min(name.length, 12) && height >= 14) {
    pen.fillStyle = "#10151c";
    // The end of a long name tells it from its neighbours'.
    pen.fillText(name.length > room ? `…${name.slice(1 - room)}` : name, left + 4, top + height / 2,
      width - 8);
  }
}

function drawLayout(chart, isWanted) {
  const {pen, view} = chart;
  pen.strokeStyle = themeColour("paper");
  pieces.forEach((piece, index) => {
    if (piece.end <= view.begin || piece.begin >= view.end || piece.high <= view.low ||
        piece.low >= view.high) {
      return;
    }
    const left = chart.x(piece.begin);
    const top = chart.y(piece.high);
    const width = Math.max(chart.x(piece.end) - left, 0.5);
    const height = Math.max(chart.y(piece.low) - top, 0.5);
    pen.globalAlpha = isWanted(piece.buffer) ? 1 : 0.12;
    pen.fillStyle = colourOf(piece.buffer, index % 5);
    pen.fillRect(left, top, width, height);
    if (width > 4 && height > 4) {
      pen.strokeRect(left, top, width, height);
      drawLabel(pen, piece.buffer.name, left, top, width, height);
    }
  });
  pen.globalAlpha = 1;
  chart.drawGuides();
}

// Each column of pixels shows its highest value, so that no peak is lost.
function drawCurve(chart) {
  const columns = new Float64Array(Math.max(Math.ceil(chart.width), 0));
  liveBytes.forEach((point, index) => {
    const end = index + 1 < liveBytes.length ? liveBytes[index + 1].time : whole.end;
    const first = Math.max(Math.floor(chart.x(point.time)), 0);
    const last = Math.min(Math.ceil(chart.x(end)), columns.length);
    for (let column = first; column < last; column++) {
      columns[column] = Math.max(columns[column], point.bytes);
    }
  });
  chart.pen.fillStyle = themeColour("curve");
  columns.forEach((bytes, column) => chart.pen.fillRect(column, chart.y(bytes), 1, chart.height));
  chart.drawGuides();
}

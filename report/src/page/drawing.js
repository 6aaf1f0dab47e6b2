'use strict';

/** @param {number} ns @param {number} [digits] @returns {string} */
function formatTime(ns, digits = 3) {
  const size = Math.abs(ns);
  const [scale, unit] = size >= 1e9 ? [1e9, 's'] : size >= 1e6 ? [1e6, 'ms'] : size >= 1e3 ? [1e3, 'µs'] : [1, 'ns'];
  return ns === 0 ? '0' : `${Number((ns / scale).toPrecision(digits))} ${unit}`;
}

/** Round numbers from `low` to `high`. @param {number} low @param {number} high @param {number} most */
function ticks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map(m => m * power).find(s => (high - low) / s <= most) ?? power;
  const found = [];
  for (let n = Math.ceil(low / step); n * step <= high; ++n) found.push(n * step);
  return found;
}

/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

// Names come from the user's file, so all text reaches the page as text nodes and never as markup.

/** @param {Element} parent @param {string} tag @param {Record<string, string | number>} [attributes] @param {string} [text] */
function add(parent, tag, attributes = {}, text = '') {
  const child = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, String(value));
  child.textContent = text;
  return parent.appendChild(child);
}

/** @param {number} share */
const formatShare = share => `${Number((100 * share).toFixed(1))}%`;

/** @param {Element} parent @param {[string, number][]} layers Class and share, the back one first. */
function addBar(parent, layers) {
  const bar = add(parent, 'div', {class: 'bar'});
  for (const [kind, share] of layers) add(bar, 'div', {class: kind, style: `width: ${100 * Math.min(share, 1)}%`});
}

/** @typedef {{least?: number, most: number, format: (value: number) => string, label: string}} Axis */

/** Draws the axes, and returns where a point goes. @param {Element} svg @param {Axis} across @param {Axis} up */
function addAxes(svg, across, up) {
  const [left, right, top, bottom] = [64, 490, 22, 220];
  svg.replaceChildren();
  svg.setAttribute('viewBox', '0 0 520 260');
  const least = up.least ?? 0;
  /** @param {number} x @param {number} y */
  const place = (x, y) => [left + x / across.most * (right - left), bottom - (y - least) / (up.most - least) * (bottom - top)];
  for (const value of ticks(least, up.most, 5)) {
    const y = place(0, value)[1];
    add(svg, 'line', {x1: left, x2: right, y1: y, y2: y, stroke: 'var(--line)'});
    add(svg, 'text', {x: left - 6, y: y + 4, 'text-anchor': 'end'}, up.format(value));
  }
  for (const value of ticks(0, across.most, 6)) {
    add(svg, 'text', {x: place(value, 0)[0], y: bottom + 16, 'text-anchor': 'middle'}, across.format(value));
  }
  add(svg, 'text', {x: right, y: 254, 'text-anchor': 'end'}, across.label);
  add(svg, 'text', {x: left, y: 12}, up.label);
  return place;
}

/** @param {Element} svg @param {number[][]} points @param {string} colour */
const addLine = (svg, points, colour) =>
  add(svg, 'polyline', {points: points.join(' '), fill: 'none', stroke: `var(--${colour})`, 'stroke-width': 2});

// The map page's behaviour. A user's text reaches the page only as `textContent`.

const $ = id => document.getElementById(id), graph = $("graph");
const {places, goals, metre, corner, frames, tracked} = JSON.parse($("data").textContent);
const numbered = new Map(places.map(place => [place.number, place]));
const colours = new Map(goals.map((n, i) => [numbered.get(n).label, `hsl(${i * 137.5} 65% 36%)`]));
const dot = place => `M${place.at}h0`;
const least = (items, cost) => items.reduce((a, b) => cost(b) < cost(a) ? b : a);

function add(kind, attributes, parent = graph) {
  const element = parent.appendChild(document.createElementNS(graph.namespaceURI, kind));
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  return element;
}
const groups = [...graph.querySelectorAll("g")], dotSize = places.length > 500 ? 4 : 6;
groups.forEach((group, floor) => {
  const own = places.filter(place => place.floor == floor);
  for (const [stroke, alike] of Map.groupBy(own, place => colours.get(place.label) ?? "#52606d"))
    add("path", {d: alike.map(dot).join(""), stroke, "stroke-width": dotSize}, group);
});
// What can be pointed at.
const targets = places.map(place => ({at: place.at, floor: place.floor, show: () => show(place)}));
add("path", {id: "chosen"});
const names = goals.map(number => {
  const {at: [x, y], label, floor} = numbered.get(number);
  const text = add("text", {x, y, dy: "-.7em", fill: colours.get(label)}, groups[floor]);
  text.textContent = label.length > 30 ? label.slice(0, 29) + "…" : label;
  return text;
});
// Few enough to lay out at every zoom. They come last, so that a label is never hidden by one.
const every = [1, 2, 5, 10, 20, 50].find(n => places.length <= 60 * n) ?? places.length;
for (const {at: [x, y], number, floor} of places.filter((_, i) => i % every == 0)) {
  names.push(add("text", {x, y, dy: "1.4em", class: "number"}, groups[floor]));
  names.at(-1).textContent = number;
}

let chosen, floor, held = false, drag = null;
const [left, upper, wide, tall] = graph.dataset.box.split(" ").map(Number);
const middle = [left + wide / 2, upper + tall / 2];
let [x, y] = middle;
const whole = Math.max(wide / (graph.clientWidth - 90), tall / (graph.clientHeight - 70), 1);
let pixel = whole;  // The drawing's units in one pixel.

function draw() {
  const width = graph.clientWidth * pixel, height = graph.clientHeight * pixel, taken = [];
  graph.setAttribute("viewBox", [x - width / 2, y - height / 2, width, height].join(" "));
  graph.style.fontSize = `${13 * pixel}px`;
  const frame = graph.getBoundingClientRect();
  for (const name of names) name.removeAttribute("transform");
  names.map(name => name.getBoundingClientRect()).forEach((a, i) => {
    // A name slides in from the edge, for as long as its place is in the frame.
    const slide = Math.max(frame.left + 4 - a.left, 0) + Math.min(frame.right - 4 - a.right, 0);
    if (slide && Math.abs(slide) < a.width / 2) {
      names[i].setAttribute("transform", `translate(${slide * pixel})`);
      a.x += slide;
    }
    const covered = taken.some(b =>
      a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom);
    names[i].style.visibility = covered ? "hidden" : "";
    if (!covered) taken.push(a);
  });
  if (!metre) return;
  const length = 10 ** Math.floor(Math.log10(250 * pixel / metre));
  $("scale").style.width = `${length * metre / pixel}px`;
  $("scale").textContent = `${+length.toPrecision(1)} m`;
}
function showFloor(number) {
  $("floor").value = floor = number;
  groups.forEach((group, n) => group.style.display = n == floor ? "" : "none");
  draw();
}
function show(place) {
  chosen = place;
  if (place.floor != floor) showFloor(place.floor);
  $("name").textContent = `Place ${place.number}` + (place.label && `: ${place.label}`);
  $("about").textContent = place.about;
  $("chosen").setAttribute("d", dot(place));
  if (place.view) $("view").src = place.view;
}
function goTo(number) {
  const place = least(places, place => Math.abs(place.number - number));
  show(place);
  held = true;
  if (pixel < whole) [x, y] = place.at;
  draw();
}
const pointOf = event =>
  new DOMPoint(event.clientX, event.clientY).matrixTransform(graph.getScreenCTM().inverse());
function pointAt(event) {
  const point = pointOf(event), apart = ({at}) => Math.hypot(at[0] - point.x, at[1] - point.y);
  const target = least(targets.filter(target => target.floor == floor), apart);
  const near = apart(target) < 30 * pixel;
  if (near) target.show();
  return near;
}
let click = event => held = pointAt(event);

graph.onpointerdown = event => drag = {from: pointOf(event), moved: false};
graph.onpointerleave = () => drag = null;
graph.onpointerup = event => {
  if (!drag?.moved) click(event);
  drag = null;
};
graph.onpointermove = event => {
  if (!drag) return held || pointAt(event);
  const point = pointOf(event), dx = point.x - drag.from.x, dy = point.y - drag.from.y;
  drag.moved ||= Math.hypot(dx, dy) > 4 * pixel;
  if (drag.moved) [x, y] = [x - dx, y - dy], draw();
};
graph.addEventListener("wheel", event => {
  event.preventDefault();
  const point = pointOf(event), before = pixel;
  pixel = Math.min(whole, Math.max(1, pixel * 1.25 ** Math.sign(event.deltaY)));
  [x, y] = [point.x + (x - point.x) * pixel / before, point.y + (y - point.y) * pixel / before];
  if (pixel == whole) [x, y] = middle;
  draw();
}, {passive: false});
for (const button of $("labels").children) {
  button.style.color = colours.get(numbered.get(+button.dataset.place).label);
  button.onclick = () => goTo(+button.dataset.place);
}
$("number").oninput = event => goTo(+event.target.value);
$("floor").onchange = event => show(places.find(place => place.floor == event.target.value));
window.onresize = draw;
show(places[0]);

// The located frames: their path, and for one of them its matches or why it has no fix.

const fixes = frames.filter(frame => frame.at), answered = new Set(fixes);
const circle = ({at: [x, y], radius: r}) =>
  `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const floorOf = frame => numbered.get(frame.place).floor;

groups.forEach((group, floor) => {
  const isHere = frame => answered.has(frame) && floorOf(frame) == floor;
  const own = fixes.filter(isHere);
  // The path breaks wherever a frame has no fix.
  const path = frames.map((frame, i) =>
    isHere(frame) ? (isHere(frames[i - 1]) ? "L" : "M") + frame.at : "");
  add("path", {class: "uncertainty", d: own.filter(f => f.radius).map(circle).join("")}, group);
  if (tracked) add("path", {class: "track", d: path.join("")}, group);
  add("path", {class: "fixes", d: own.map(dot).join("")}, group);
});
const marker = add("path", {id: "marker"});

let shown;
function drawMatches() {
  const pair = $("pair").getBoundingClientRect();
  // From thousandths of one view to those of both. A photo is narrower than a panorama.
  const [inSeen, inRecalled] = ["seen", "recalled"].map(id => {
    const {left, top, width, height} = $(id).getBoundingClientRect();
    return (x, y) => [(1000 * (left - pair.left) + x * width) / pair.width,
                      (1000 * (top - pair.top) + y * height) / pair.height];
  });
  $("matches").replaceChildren();
  for (const [x1, y1, x2, y2] of pair.height ? shown.matches : []) {
    const stroke = `hsl(${x2 * 0.36} 90% 55%)`;
    // A match across a panorama's seam leaves at one side and comes in at the other.
    const seam = shown.wraps ? 1000 * Math.round((x1 - x2) / 1000) : 0;
    const [above, below] = [inSeen(x1, y1), inRecalled(x2, y2)];
    const d = `M${above}L${inRecalled(x2 + seam, y2)}M${inSeen(x1 - seam, y1)}L${below}`;
    add("path", {d, stroke, opacity: .6}, $("matches"));
    add("path", {d: `M${above}h0M${below}h0`, stroke, "stroke-width": 6}, $("matches"));
  }
}
$("seen").onload = $("recalled").onload = drawMatches;

function showFrame(frame) {
  const place = numbered.get(frame.place);
  $("frame").value = frames.indexOf(frame);
  $("frame-name").textContent = `Frame ${frame.number}: ${frame.name}`;
  $("frame-about").textContent = frame.about;
  $("seen").src = frame.view;
  $("seen").className = frame.wraps ? "" : "narrow";
  // It keeps its room, so that the map doesn't move under the pointer.
  $("recalled").style.visibility = place?.view ? "" : "hidden";
  $("recalled").src = place?.view || frame.view;
  $("pair-about").textContent = !place?.view ? "This frame." : `Above: this frame. Below: place ${place.number}`
    + (frame.at ? "" : ", the likeliest") + (frame.matches.length ? ". Lines join the best matches, coloured only to tell them apart." : ".");
  shown = frame;
  drawMatches();
  marker.setAttribute("d", frame.at ? dot(frame) : "");
  if (place) show(place);
}
function goToFrame(frame) {
  showFrame(frame);
  held = true;
  if (frame.at && pixel < whole) [x, y] = frame.at;
  draw();
}
targets.push(...fixes.map(frame => ({at: frame.at, floor: floorOf(frame), show: () => showFrame(frame)})));

frames.forEach((frame, i) => {
  if (!frame.at) add("rect", {x: i, width: 1, height: 1}, $("gaps"));
});
$("frame").oninput = event => goToFrame(frames[event.target.value]);
$("next-gap").onclick = () => {
  const from = +$("frame").value + 1;
  goToFrame([...frames.slice(from), ...frames].find(frame => !frame.at));
};
$("next-gap").hidden = fixes.length == frames.length;
showFrame(frames[0]);
draw();

// Pairs of a place and its spot on the floor plan, as rows for `panoloc align --poses`.

const pairs = new Map(), pins = add("path", {id: "pins"}), ties = add("path", {id: "ties"});
let unpaired = null;

function listPairs() {
  const quoted = text => /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  const rows = [...pairs].map(([place, [x, y]]) =>
    [quoted(place.frame), (corner[0] + x / metre).toFixed(3), (corner[1] - y / metre).toFixed(3)]);
  $("rows").value = ["filename,x,y", ...rows, ""].join("\n");
  $("save").href = `data:text/csv;charset=utf-8,${encodeURIComponent($("rows").value.toWellFormed())}`;
  pins.setAttribute("d", [...pairs.values()].map(at => dot({at})).join(""));
  ties.setAttribute("d", [...pairs].map(([place, at]) => `M${place.at}L${at}`).join(""));
  $("next").textContent = !$("pairing").checked ? ""
    : unpaired ? `Now click where place ${unpaired.number} is on the plan.` : "Click a place.";
}
const clickWithoutPlan = click;
click = event => {
  if ($("pairing").checked && unpaired) {
    const point = pointOf(event);
    pairs.delete(unpaired);  // So that it is the last one, for Undo.
    pairs.set(unpaired, [point.x, point.y]);
    unpaired = null;
  } else {
    clickWithoutPlan(event);
    unpaired = held && $("pairing").checked ? chosen : null;
  }
  listPairs();
};
$("undo").onclick = () => {
  if (!unpaired) pairs.delete([...pairs.keys()].at(-1));
  unpaired = null;
  listPairs();
};
$("pairing").onchange = () => {
  unpaired = null;
  listPairs();
};
listPairs();

// How each outcome of an incident or of a night is shown. The outcomes are decided in replay/incidents.py.

const outcomes = (() => {
  const STYLES = {
    warned: { name: "Warned in time", color: "warned", mark: "dots", width: 4 },
    missed: { name: "Missed", color: "critical", mark: "cross", width: 5 },
    false_warning: { name: "False warning", color: "warning", mark: "diamond", width: 4.5 },
    false_watch: { name: "False watch", color: "watch", mark: "triangle", width: 4 },
    set_aside: { name: "Set aside", color: "unknown", mark: "ring", width: 4 },
    continued: { name: "Still past the limit", color: "unknown", mark: "square", width: 3.5 },
    none: { name: "No incident", color: "text", mark: "dots", width: 2.5 },
  };

  const getName = (outcome) => STYLES[outcome].name;
  const createOutcomeBadge = (outcome) =>
    outcome && outcome !== "none" ? createBadge(STYLES[outcome].color, getName(outcome)) : null;

  return {
    STYLES,
    createBadge: createOutcomeBadge,
    filter: { allLabel: "All outcomes", formatValue: getName },
  };
})();

// A size, read as `Size.parse` reads it on the server. A test holds the two together.
const SHARE = /^(?:(\d{0,3}\.?\d{1,6})%?[-–])?(\d{0,3}\.?\d{1,6})%$/;
const COUNT = /^(\d{1,12}|[1-9]\d{0,2}([,.]\d{3}){1,3})$/;

// The ranks that a size runs between, or null for one that the server would refuse.
export function ranksOf(text, available) {
  const compact = text.replace(/\s/g, "");
  const share = compact.replaceAll(",", ".").match(SHARE);
  if (share) {
    const [from, to] = [Number(share[1] ?? 0), Number(share[2])];
    if (from >= to || to > 100) return null;
    const rankAt = (percent) => (percent ? Math.min(available, Math.max(1, Math.round((available * percent) / 100))) : 0);
    return { start: rankAt(from), stop: rankAt(to) };
  }
  const people = COUNT.test(compact) ? Number(compact.replace(/[,.]/g, "")) : 0;
  return people ? { start: 0, stop: Math.min(available, people) } : null;
}

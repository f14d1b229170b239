const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** The day of an RFC 3339 time, where the reader is. */
export function dayText(time: string): string {
  const day = new Date();
  const text = DATE.format(new Date(time));
  if (text === DATE.format(day)) return "Today";
  day.setDate(day.getDate() - 1);
  return text === DATE.format(day) ? "Yesterday" : text;
}

export const clockText = (time: string): string => CLOCK.format(new Date(time));

/** For a row that stands under no day. */
export const shortTimeText = (time: string): string => (dayText(time) === "Today" ? clockText(time) : dayText(time));

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** An RFC 3339 time, as people read it. */
export const dateText = (time: string): string => DATE.format(new Date(time));

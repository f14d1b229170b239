import { memo, type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";

/** Kept once it has loaded, so that later formulas never show their source first. */
let loaded: typeof import("./typeset.js") | undefined;

/** A TeX formula. Its `source` is shown until the typesetter has loaded, and if the formula has a mistake. */
export const Formula = memo(function Formula(props: { tex: string; source: string; isDisplay: boolean }): ReactNode {
  const { tex, source, isDisplay } = props;
  const ref = useRef<HTMLSpanElement>(null);
  const [typesetter, setTypesetter] = useState(loaded);
  useEffect(() => {
    if (typesetter) return;
    import("./typeset.js").then(
      (module) => {
        loaded = module;
        setTypesetter(module);
      },
      // Without a connection, the source is still readable.
      () => {},
    );
  }, [typesetter]);
  useLayoutEffect(() => {
    if (ref.current && !typesetter?.typeset(tex, isDisplay, ref.current)) ref.current.textContent = source;
  }, [typesetter, tex, source, isDisplay]);
  return <span ref={ref} className={isDisplay ? "formula display" : "formula"} dir="ltr" />;
});

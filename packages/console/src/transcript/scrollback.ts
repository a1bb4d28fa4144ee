import type { SessionHandle, SessionSnapshot, TranscriptEntry } from "@midturn/sdk-client";
import { type RefObject, useEffect, useEffectEvent, useLayoutEffect, useMemo, useRef, useState } from "react";
import { useAction } from "../ui/use-action.js";

/** The rendered range of a transcript, and its scroll state. */
export interface Scrollback {
  readonly entries: readonly TranscriptEntry[];
  readonly scroller: RefObject<HTMLElement | null>;
  readonly content: RefObject<HTMLDivElement | null>;
  readonly hasEarlier: boolean;
  readonly isAtEnd: boolean;
  readonly error: Error | undefined;
  showEarlier(): void;
  scrollToEnd(): void;
}

const PAGE_SIZE = 50;
const NEAR_END_PX = 40;
const NEAR_START_PX = 600;

/**
 * Keeps a transcript scrolled to its end, and renders only its latest entries. Scrolling up renders earlier
 * entries one page at a time, and returning to the end removes them again.
 */
export function useScrollback(session: SessionHandle, { transcript, hasOlder }: SessionSnapshot): Scrollback {
  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const [runAction, error] = useAction();
  // The sequence of the first rendered entry. Undefined while scrolled to the end.
  const [firstSequence, setFirstSequence] = useState<number>();
  const isFollowingEnd = useRef(true);
  const preservedDistanceToEnd = useRef<number>(undefined);
  const isLoading = useRef(false);

  const entries = useMemo(
    () => transcript.slice(getStartIndex(transcript, firstSequence)),
    [transcript, firstSequence],
  );
  const firstRenderedSequence = entries[0]?.sequence;
  const hasEarlier = hasOlder || entries.length < transcript.length;

  function showEarlier() {
    if (!hasEarlier || isLoading.current) return;
    isLoading.current = true;
    isFollowingEnd.current = false;
    runAction(async () => {
      try {
        if (entries.length === transcript.length) await session.view.loadOlder();
      } finally {
        isLoading.current = false;
      }
      if (isFollowingEnd.current || !scroller.current) return;
      const loadedEntries = session.view.getSnapshot().transcript;
      preservedDistanceToEnd.current = scroller.current.scrollHeight - scroller.current.scrollTop;
      setFirstSequence(
        loadedEntries[Math.max(0, getStartIndex(loadedEntries, firstRenderedSequence) - PAGE_SIZE)]?.sequence,
      );
    });
  }

  function scrollToEnd() {
    isFollowingEnd.current = true;
    setFirstSequence(undefined);
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  }

  const onScroll = useEffectEvent(
    ({ scrollTop, scrollHeight, clientHeight }: HTMLElement, isUpward: boolean) => {
      if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) {
        if (!isFollowingEnd.current && !isUpward) scrollToEnd();
      } else if (isUpward) {
        if (isFollowingEnd.current) setFirstSequence(firstRenderedSequence);
        isFollowingEnd.current = false;
        if (scrollTop < NEAR_START_PX) showEarlier();
      }
    },
  );

  useEffect(() => {
    const element = scroller.current as HTMLElement;
    let previous = { top: element.scrollTop, height: element.scrollHeight };
    function handleScroll() {
      const current = { top: element.scrollTop, height: element.scrollHeight };
      // When content above is removed, the browser reduces `scrollTop` by its height. That is not a user scroll.
      onScroll(element, current.top < previous.top + Math.min(0, current.height - previous.height) - 1);
      previous = current;
    }
    const resizeObserver = new ResizeObserver(() => {
      handleScroll();
      if (isFollowingEnd.current) element.scrollTop = element.scrollHeight;
      previous = { top: element.scrollTop, height: element.scrollHeight };
    });
    resizeObserver.observe(element);
    resizeObserver.observe(content.current as HTMLElement);
    element.addEventListener("scroll", handleScroll, { passive: true });
    return () => {
      resizeObserver.disconnect();
      element.removeEventListener("scroll", handleScroll);
    };
  }, []);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (element && preservedDistanceToEnd.current !== undefined)
      element.scrollTop = element.scrollHeight - preservedDistanceToEnd.current;
    preservedDistanceToEnd.current = undefined;
  }, [firstSequence]);

  return {
    entries,
    scroller,
    content,
    hasEarlier,
    isAtEnd: firstSequence === undefined,
    error,
    showEarlier,
    scrollToEnd,
  };
}

function getStartIndex(transcript: readonly TranscriptEntry[], firstSequence: number | undefined): number {
  // At the end, the start index advances by whole pages, so most new entries remove no old ones.
  if (firstSequence === undefined)
    return Math.max(0, (Math.floor(transcript.length / PAGE_SIZE) - 1) * PAGE_SIZE);
  return Math.max(
    0,
    transcript.findIndex(({ sequence }) => sequence === firstSequence),
  );
}

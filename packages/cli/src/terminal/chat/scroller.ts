/** The scroll position of the conversation or a panel. It follows the end of the conversation until the user scrolls. */
export interface Scroller {
  /** Returns the `height` visible rows of `blocks`, padded with empty rows. A panel opens at its top. */
  getVisibleRows(panel: string | undefined, blocks: readonly (readonly string[])[], height: number): string[];
  /** Scrolls by `pages`, which is negative for up. Returns whether the first row is visible. */
  scrollByPages(pages: number): boolean;
  /** Scrolls to the end of the conversation. */
  scrollToEnd(): void;
  countRowsBelow(): number;
}

/** Creates a `Scroller`. */
export function createScroller(): Scroller {
  let viewport = {
    panel: undefined as string | undefined,
    height: 0,
    maxTop: 0,
    secondBlock: [] as readonly string[],
  };
  let top: number | undefined;

  return {
    getVisibleRows(panel, blocks, height) {
      const countRows = (selectedBlocks: typeof blocks) =>
        selectedBlocks.reduce((sum, rows) => sum + rows.length, 0);
      const maxTop = Math.max(0, countRows(blocks) - height);
      if (panel !== viewport.panel) top = panel ? 0 : undefined;
      // An older page is inserted after the first block. Offset by its height, so that the visible rows do not move.
      else if (top !== undefined)
        top += countRows(blocks.slice(1, Math.max(1, blocks.indexOf(viewport.secondBlock))));
      if (top !== undefined && top >= maxTop) top = panel ? maxTop : undefined;
      viewport = { panel, height, maxTop, secondBlock: blocks[1] ?? [] };

      const rows: string[] = [];
      let skipCount = top ?? maxTop;
      for (const block of blocks) {
        if (skipCount < block.length) rows.push(...block.slice(skipCount, skipCount + height - rows.length));
        skipCount = Math.max(0, skipCount - block.length);
      }
      return [...rows, ...Array<string>(height - rows.length).fill("")];
    },
    scrollByPages(pages) {
      top = Math.max(0, (top ?? viewport.maxTop) + pages * Math.max(1, viewport.height - 2));
      return top === 0;
    },
    scrollToEnd() {
      if (!viewport.panel) top = undefined;
    },
    countRowsBelow: () => (top === undefined ? 0 : viewport.maxTop - top),
  };
}

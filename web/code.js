// The panel that shows a function's compilations, its source and its machine code side by side.

const CODE_PANES = ['source', 'assembly', 'versions'];

class CodePanel {
  /** @param {Update} update */
  constructor(update) {
    this.update = update;
    /** @type {?Promise<CodeStore>} */
    this.loading = null;
    /** @type {unknown[]} What is shown, or about to be. */
    this.shown = [];
    byId('close').onclick = () => update({ function: 0, code: 0 });
    byId('show-assembly').onclick = () => update({ inlined: false });
    byId('show-inlined').onclick = () => update({ inlined: true });
  }

  /** The pane that has the focus, or -1. */
  focusedPane() {
    return CODE_PANES.findIndex((id) => byId(id).contains(document.activeElement));
  }

  focusNextPane() {
    const first = this.focusedPane() + 1;
    const panes = [...CODE_PANES.slice(first), ...CODE_PANES];
    focusInside(panes.find((id) => byId(id).querySelector('[tabindex="0"]')) ?? 'source');
  }

  /**
   * @param {FunctionHeat} heat
   * @param {Chosen} viewed
   */
  showFacts({ profile, id, whole, chosen }, viewed) {
    // A native function has no time among language frames.
    const counted = viewed.functionTotal.count[id] ? viewed : chosen;
    const [self, total] = [counted.functionSelf, counted.functionTotal].map(({ weight }) =>
      formatShare(weight[id], counted.whole),
    );
    const [name, ...whereabouts] = describeFunction(profile, id);
    const hasNative = counted.functionSelf.count[id] > chosen.functionSelf.count[id];
    const facts = `${self} self${hasNative ? ' (with the native code that it calls)' : ''}`;
    byId('code-name').replaceChildren(name);
    byId('code-facts').replaceChildren(
      `${facts} and ${total} total, of the selection ·`,
      ...whereabouts,
    );
    const basis = whole.count
      ? `Self and Inlined are shares of the ${formatCountOf(whole.count, 'sample')} in all of ` +
        `this code (${formatShare(whole.weight, chosen.whole)} of the selection).`
      : 'No sample stopped in this code.';
    byId('code-basis').textContent = `${basis} Calls is the share of the selection below a call.`;
  }

  /**
   * @param {State} state
   * @param {FunctionHeat} heat
   * @param {CodeStore} store
   */
  showPanes(state, heat, store) {
    const versions = heat.byCode();
    const only = versions.some(({ code }) => code === state.code) ? state.code : 0;
    const code = only || (versions[0]?.code ?? 0);
    const listing = code ? store.listingOf(code) : 'the function has no samples in this selection';
    const instructions = typeof listing === 'string' ? [] : listing;
    const calls = heat.inlinedCalls(code, instructions);
    showCompilations(heat, versions, only, this.update);
    showSource(heat, store, only, instructions);
    byId('show-inlined').textContent = `Inlined (${formatCount(calls.length)})`;
    byId('show-inlined').ariaPressed = String(state.inlined);
    byId('show-assembly').ariaPressed = String(!state.inlined);
    if (state.inlined && code) showInlinedCalls(heat, code, calls, this.update);
    else if (instructions.length) showInstructions(heat, code, instructions, this.update);
    else byId('assembly').replaceChildren(element('p', 'note', `No machine code: ${listing}.`));
  }

  /**
   * @param {State} state
   * @param {Chosen} viewed
   * @param {() => Chosen} withAllFrames
   */
  async show(state, viewed, withAllFrames) {
    const request = [state.function, state.code, state.inlined, viewed];
    if (request.every((part, index) => part === this.shown[index])) return;
    this.shown = request;
    if (!state.function) return;
    const store = await (this.loading ??= loadCode());
    if (this.shown !== request) return;
    const heat = new FunctionHeat(withAllFrames(), state.function);
    const pane = this.focusedPane();
    this.showFacts(heat, viewed);
    this.showPanes(state, heat, store);
    if (pane >= 0) focusInside(CODE_PANES[pane]);
    if (pane >= 0 && this.focusedPane() < 0) this.focusNextPane();
  }
}

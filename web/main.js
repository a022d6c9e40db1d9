// Joins the views to the state: every change goes through update(), and then render().

const TABS = ['flame', 'tree', 'functions', 'health', 'compilations'];

class App {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.usualFrames = profile.opensWithLanguage ? 'language' : 'all';
    this.state = this.checked(readState());
    this.isTyping = false;
    this.darkMode = matchMedia('(prefers-color-scheme: dark)');
    this.tabButtons = [...byId('tabs').querySelectorAll('button')];
    this.frameButtons = [...byId('frames').querySelectorAll('button')];
    /** @type {Map<string, {inputs: unknown[], value: unknown}>} */
    this.kept = new Map();

    const update = this.update.bind(this);
    this.timeline = new Timeline(profile, update);
    this.flame = new FlameGraph(this.boxes(), update);
    this.callTree = new CallTree(this.boxes(), update);
    this.functions = new FunctionTable(profile, update);
    this.history = new JitHistory(profile, update);
    this.code = new CodePanel(update);
    showHealth(profile);
    this.listenToControls();
    this.listenToKeys();
    this.listenToWindow();
    this.render();
  }

  /**
   * A link may say anything.
   * @param {State} state
   */
  checked(state) {
    if (!TABS.includes(state.tab)) state.tab = DEFAULT_STATE.tab;
    if (!this.profile.functions[state.function]) state.function = 0;
    if (!['language', 'folded', 'all'].includes(state.frames)) state.frames = this.usualFrames;
    if (!this.profile.hasLanguage) state.frames = 'all';
    return state;
  }

  /** @param {Partial<State>} changes */
  update(changes) {
    this.state = { ...this.state, ...changes };
    const { frames, zoom, function: id } = this.state;
    // All the keystrokes of one search are one step back.
    const isTyped = !!changes.search;
    const isImplied = frames === this.usualFrames && !zoom && !id;
    writeState({ ...this.state, frames: isImplied ? '' : frames }, !(isTyped && this.isTyping));
    this.isTyping = isTyped;
    hideTooltip();
    this.render();
  }

  /**
   * Works a value out again only when its inputs have changed.
   * @template Value
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => Value} make
   */
  keep(name, inputs, make) {
    let kept = this.kept.get(name);
    if (!kept?.inputs.every((input, index) => input === inputs[index])) {
      this.kept.set(name, (kept = { inputs, value: make() }));
    }
    return /** @type {Value} */ (kept.value);
  }

  chosen(frames = this.state.frames) {
    const { profile, state } = this;
    const kind = frames === 'language' ? 'language' : 'all';
    const inputs = [state.from, state.to, state.threads, state.cpu];
    return this.keep(kind, inputs, () => new Chosen(profile, profile[kind], state));
  }

  boxes() {
    const chosen = this.chosen();
    const { frames, inverted } = this.state;
    const tree =
      frames === 'folded'
        ? this.keep('folded', [], () => foldRuntimeFrames(this.profile))
        : chosen.graph.tree;
    return this.keep('boxes', [chosen, tree, inverted], () => new Boxes(chosen, tree, inverted));
  }

  search() {
    const [chosen, text] = [this.chosen(), this.state.search];
    return this.keep('search', [chosen, text], () => (text ? new Search(chosen, text) : null));
  }

  isDark() {
    return this.state.theme ? this.state.theme === 'dark' : this.darkMode.matches;
  }

  /** @param {string} tab */
  openTab(tab) {
    this.update({ tab });
    this.focusTab();
  }

  focusTab() {
    byId(this.state.tab).focus();
    focusInside(this.state.tab);
  }

  /** @param {string} frames */
  showFrames(frames) {
    if (this.profile.hasLanguage && frames !== this.state.frames) this.update({ frames, zoom: '' });
  }

  /** @param {number} direction */
  goToMatch(direction) {
    const search = this.search();
    if (!search?.ids.length) return;
    if (['health', 'compilations'].includes(this.state.tab)) this.update({ tab: 'flame' });
    const { tab } = this.state;
    const view = tab === 'flame' ? this.flame : tab === 'tree' ? this.callTree : this.functions;
    view.reveal(search.step(direction));
    byId('matches').textContent = search.describe();
  }

  undoOneChoice() {
    const { state } = this;
    if (state.function) this.update({ function: 0, code: 0 });
    else if (state.zoom) this.update({ zoom: '' });
    else if (state.search) this.update({ search: '' });
    else if (this.timeline.hasRange()) this.update({ from: state.left, to: state.right });
    else this.update({ from: 0, to: 0, left: 0, right: 0, threads: '' });
  }

  listenToControls() {
    TABS.forEach((tab, index) => (this.tabButtons[index].onclick = () => this.update({ tab })));
    for (const each of this.frameButtons) each.onclick = () => this.showFrames(each.value);
    for (const key of ['cpu', 'origin']) {
      byId(key).onchange = () => this.update({ [key]: inputById(key).value });
    }
    byId('by-tier').onclick = () => this.update({ colours: 'tier' });
    byId('by-activity').onclick = () => this.update({ colours: 'activity' });
    byId('search').oninput = () => this.update({ search: inputById('search').value });
    byId('search').onblur = () => (this.isTyping = false);
    for (const each of document.querySelectorAll('div')) {
      if (each.role === 'separator') listenToSplitter(each);
    }
  }

  listenToKeys() {
    const keys = /** @type {HTMLDialogElement} */ (byId('keys'));
    const search = inputById('search');
    /** @type {Record<string, () => void>} */
    const actions = {
      c: () => this.code.focusNextPane(),
      f: () => this.showFrames(this.state.frames === 'language' ? 'all' : 'language'),
      i: () => this.update({ inverted: !this.state.inverted, zoom: '' }),
      n: () => this.goToMatch(1),
      N: () => this.goToMatch(-1),
      t: () => this.update({ theme: this.isDark() ? 'light' : 'dark' }),
      '/': () => search.select(),
      '?': () => keys.showModal(),
      Escape: () => this.undoOneChoice(),
    };
    TABS.forEach((tab, index) => (actions[index + 1] = () => this.openTab(tab)));
    byId('inverted').onchange = actions.i;
    byId('next').onclick = actions.n;
    byId('previous').onclick = actions.N;
    byId('theme').onclick = actions.t;
    byId('help').onclick = actions['?'];
    keys.onclick = () => keys.close();
    listenToRows();
    document.onkeydown = (event) => {
      if (keys.open || event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.target === search) {
        if (event.key !== 'Enter' && event.key !== 'Escape') return;
        this.focusTab();
        if (event.key === 'Enter') this.goToMatch(event.shiftKey ? -1 : 1);
      } else if (event.key in actions) {
        actions[event.key]();
      } else {
        return;
      }
      event.preventDefault();
    };
  }

  listenToWindow() {
    window.onhashchange = () => {
      this.state = this.checked(readState());
      this.isTyping = false;
      hideTooltip();
      this.render();
    };
    this.darkMode.onchange = () => this.render();
    // Only what is drawn on a canvas does not follow its pane by itself.
    new ResizeObserver(() => {
      this.timeline.show(this.state, this.chosen());
      if (this.state.tab === 'flame') this.showTab();
    }).observe(/** @type {HTMLElement} */ (byId('flame').parentElement));
  }

  showControls() {
    const { state, profile } = this;
    const hasBoxes = state.tab === 'flame' || state.tab === 'tree';
    document.documentElement.dataset.theme = this.isDark() ? 'dark' : 'light';
    TABS.forEach((tab, index) => {
      byId(tab).hidden = tab !== state.tab;
      this.tabButtons[index].ariaSelected = String(tab === state.tab);
    });
    for (const each of this.frameButtons) each.ariaPressed = String(each.value === state.frames);
    byId('frames').hidden = !profile.hasLanguage;
    inputById('inverted').checked = state.inverted;
    /** @type {HTMLElement} */ (byId('inverted').parentElement).hidden = !hasBoxes;
    for (const key of /** @type {const} */ (['search', 'cpu', 'origin'])) {
      if (inputById(key).value !== state[key]) inputById(key).value = state[key];
    }
    byId('cpu').hidden = !profile.hasOffCpu;
    byId('origin').hidden = state.tab !== 'functions';
    byId('code').hidden = byId('code-splitter').hidden = !state.function;
    byId('found').hidden = !state.search;
    byId('matches').textContent = this.search()?.describe() ?? '';
    byId('crumbs').hidden = !hasBoxes || !state.zoom;
    if (hasBoxes)
      showBreadcrumbs(
        this.boxes(),
        this.boxes().find(parseIds(state.zoom)),
        this.update.bind(this),
      );
    showShares(state, this.chosen());
  }

  showTab() {
    const { state } = this;
    const matches = this.search()?.marks ?? null;
    if (state.tab === 'flame') this.flame.show(state, this.boxes(), matches);
    if (state.tab === 'tree') this.callTree.show(state, this.boxes(), matches);
    if (state.tab === 'functions') this.functions.show(state, this.chosen(), matches);
    if (state.tab === 'compilations') this.history.show(state, matches);
  }

  render() {
    const focused = document.activeElement;
    this.showControls();
    this.timeline.show(this.state, this.chosen());
    this.showTab();
    this.code.show(this.state, this.chosen(), () => this.chosen('all'));
    // What had the focus may have been closed.
    const now = document.activeElement;
    if (focused !== document.body && (now === document.body || now?.closest('[hidden]')))
      this.focusTab();
  }
}

const started = loadProfile().then((profile) => {
  const app = new App(profile);
  document.body.ariaBusy = 'false';
  return app;
});
started.catch((error) => {
  byId('command').textContent = `This page is damaged, or the browser is too old: ${error}`;
});

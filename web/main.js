// Joins the views to the state: every change goes through update(), and then render().

const TABS = ['flame', 'functions', 'health'];

class App {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.state = readState();
    this.tree = new Tree(profile.nodes.caller);
    this.foldedTree = foldRuntimeFrames(profile);
    this.canFold = profile.functions.some((each) => each.isOwn);
    this.isOutermost = this.tree.markOutermost(profile.nodes.function, profile.functions.length);
    this.chosenFor = '';
    /** @type {?Chosen} */
    this.chosen = null;
    this.darkMode = matchMedia('(prefers-color-scheme: dark)');
    this.tabButtons = [...byId('tabs').querySelectorAll('button')];

    const update = this.update.bind(this);
    this.timeline = new Timeline(profile, update);
    this.flame = new FlameGraph(profile, update);
    this.functions = new FunctionTable(profile, update);
    this.code = new CodePanel(profile, update);
    showHealth(profile);
    this.listen();
    this.render();
  }

  /** @param {Partial<State>} changes */
  update(changes) {
    this.state = { ...this.state, ...changes };
    writeState(this.state, !('search' in changes));
    hideTooltip();
    this.render();
  }

  isDark() {
    return this.state.theme ? this.state.theme === 'dark' : this.darkMode.matches;
  }

  /** @param {string} tab */
  openTab(tab) {
    this.update({ tab });
    /** @type {?HTMLElement} */ (byId(tab).querySelector('[tabindex="0"]'))?.focus();
  }

  undoOneChoice() {
    const { state } = this;
    if (state.function) this.update({ function: 0, code: 0 });
    else if (state.zoom) this.update({ zoom: '' });
    else if (state.search) this.update({ search: '' });
    else this.update({ from: 0, to: 0, threads: '' });
  }

  listen() {
    const keys = /** @type {HTMLDialogElement} */ (byId('keys'));
    const search = inputById('search');
    /** @type {Record<string, () => void>} */
    const actions = {
      i: () => this.update({ inverted: !this.state.inverted, zoom: '' }),
      f: () => this.update({ folded: !this.state.folded, zoom: '' }),
      t: () => this.update({ theme: this.isDark() ? 'light' : 'dark' }),
      '/': () => search.select(),
      '?': () => keys.showModal(),
      Escape: () => this.undoOneChoice(),
    };
    TABS.forEach((tab, index) => {
      actions[index + 1] = () => this.openTab(tab);
      this.tabButtons[index].onclick = () => this.update({ tab });
    });
    byId('inverted').onchange = actions.i;
    byId('folded').onchange = actions.f;
    byId('theme').onclick = actions.t;
    byId('help').onclick = actions['?'];
    byId('cpu').onchange = () => this.update({ cpu: inputById('cpu').value });
    keys.onclick = () => keys.close();
    search.oninput = () => this.update({ search: search.value });
    document.onkeydown = (event) => {
      if (keys.open || event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.target === search) {
        if (event.key !== 'Enter' && event.key !== 'Escape') return;
        search.blur();
        this.openTab(this.state.tab);
      } else if (event.key in actions) {
        actions[event.key]();
      } else {
        return;
      }
      event.preventDefault();
    };
    window.onhashchange = () => {
      this.state = readState();
      this.render();
    };
    window.onresize = this.darkMode.onchange = () => this.render();
  }

  choose() {
    const { from, to, threads, cpu } = this.state;
    const key = [from, to, threads, cpu].join();
    if (!this.chosen || key !== this.chosenFor) {
      this.chosen = new Chosen(this.profile, this.tree, this.isOutermost, this.state);
    }
    this.chosenFor = key;
    return this.chosen;
  }

  findMatches() {
    const wanted = this.state.search.toLowerCase();
    if (!wanted) return null;
    return Uint8Array.from(this.profile.functions, ({ name, place }, id) =>
      Number(id > 0 && `${name} ${place}`.toLowerCase().includes(wanted)),
    );
  }

  /**
   * @param {Chosen} chosen
   * @param {?Uint8Array} matches
   */
  showControls(chosen, matches) {
    const { state, profile } = this;
    document.documentElement.dataset.theme = this.isDark() ? 'dark' : 'light';
    TABS.forEach((tab, index) => {
      byId(tab).hidden = tab !== state.tab;
      this.tabButtons[index].ariaSelected = String(tab === state.tab);
    });
    for (const key of /** @type {const} */ (['inverted', 'folded'])) {
      inputById(key).checked = state[key];
      const label = /** @type {HTMLElement} */ (byId(key).parentElement);
      label.hidden = state.tab !== 'flame' || (key === 'folded' && !this.canFold);
    }
    if (inputById('search').value !== state.search) inputById('search').value = state.search;
    inputById('cpu').value = state.cpu;
    byId('cpu').hidden = !profile.hasOffCpu;
    byId('code').hidden = !state.function;
    byId('matches').textContent = matches
      ? `${formatShare(chosen.timeThrough(matches), chosen.whole)} matches`
      : '';
    const keys = profile.categories.map(({ name, colour }, id) => {
      const share = element('span', 'faint', ` ${formatShare(chosen.byCategory[id], chosen.whole)}`);
      return Object.assign(element('span', '', swatch(colour), name, share), {
        hidden: !chosen.functionCategory.includes(id, 1) && !chosen.byCategory[id],
      });
    });
    byId('legend').replaceChildren(...keys.slice(chosen.byCategory[0] ? 0 : 1).reverse());
  }

  render() {
    const { state } = this;
    if (!TABS.includes(state.tab)) state.tab = DEFAULT_STATE.tab;
    if (!this.profile.functions[state.function]) state.function = 0;
    const chosen = this.choose();
    const matches = this.findMatches();
    this.showControls(chosen, matches);
    this.timeline.show(state, chosen);
    const tree = state.folded ? this.foldedTree : this.tree;
    if (state.tab === 'flame') this.flame.show(state, chosen, tree, matches);
    if (state.tab === 'functions') this.functions.show(state, chosen, matches);
    this.code.show(state, chosen);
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

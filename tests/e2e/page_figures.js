// This function runs in the page. It opens every function, and reads the figures that are shown.
/* eslint-env browser */
/* global started */
'use strict';

exports.readFigures = async function readFigures() {
  const app = await started;
  const rowsOf = (selector) => [...document.querySelectorAll(`${selector} tbody tr`)];
  const number = (text) => parseInt(text.replaceAll(',', '')) || 0;
  const samplesIn = (cell) => number(cell.title);
  const shares = (id) =>
    Object.fromEntries(
      [...document.getElementById(id).children].map((each) => each.textContent.split(/ (?=\S+$)/)),
    );
  // Not through the address, which browsers let a page change only so often.
  const show = (changes) => {
    app.state = { ...app.state, ...changes };
    return app.code.show(app.state, app.chosen(), () => app.chosen('all'));
  };

  function readTable(frames) {
    app.functions.rowLimit = Infinity;
    app.update({ tab: 'functions', frames, function: 0 });
    return rowsOf('#function-table').map(({ title, cells }, index) => {
      const id = app.functions.ids[index];
      app.functions.showRelatives({ function: id }, app.chosen());
      const [callers, callees] = ['first', 'last'].map((which) =>
        rowsOf(`#relatives > :${which}-child`).map((row) => [
          row.title,
          number(row.cells[1].textContent),
        ]),
      );
      const [self, total] = [cells[1], cells[3]].map((cell) => number(cell.textContent));
      return { id, name: title, self, total, share: cells[0].textContent, callers, callees };
    });
  }

  function readHeat(pane) {
    const titles = [...document.querySelectorAll(`${pane} th`)].map((each) => each.textContent);
    const [calls, place] = [
      titles.indexOf('Calls'),
      titles.findIndex((title) => /Line|Offset/.test(title)),
    ];
    return rowsOf(pane)
      .filter((row) => row.querySelector('td[title]'))
      .map(({ cells }) => ({
        place: cells[place].textContent,
        self: samplesIn(cells[0]),
        share: cells[0].textContent,
        calls: samplesIn(cells[calls]),
      }));
  }

  async function readCompilation(code, row) {
    const [self, share] = [samplesIn(row.cells[0]), row.cells[0].textContent];
    const address = row.title.split(' ').pop();
    await show({ code, inlined: true });
    const inlined = rowsOf('#assembly').map(({ cells }) => cells[3].firstChild.textContent);
    await show({ inlined: false });
    for (const more of document.querySelectorAll('#assembly .callee > button[title=""]'))
      more.click();
    const callees = [...document.querySelectorAll('#assembly .callee > button')].map((each) => [
      each.closest('tr').cells[2].textContent,
      each.ariaLabel,
      samplesIn(each),
    ]);
    return {
      address,
      self,
      share,
      inlined,
      callees,
      lines: readHeat('#source'),
      instructions: readHeat('#assembly'),
    };
  }

  const opening = document.querySelector('#frames [aria-pressed=true]').value;
  const tables = { language: readTable('language'), all: readTable('all') };
  const figures = {
    opening,
    tables,
    activities: shares('activities'),
    origins: shares('origins'),
    tiers: shares('legend'),
  };
  app.update({ tab: 'health' });
  // The panel stays hidden, which makes it much quicker to fill.
  for (const entry of tables.all.filter(({ id }) => !app.profile.functions[id].isMark)) {
    await show({ function: entry.id, code: 0 });
    entry.compilations = [];
    for (const row of rowsOf('#versions').filter(({ title }) => title)) {
      entry.compilations.push(await readCompilation(Number(row.dataset.code), row));
    }
  }
  return figures;
};

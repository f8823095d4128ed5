// Reading the cumulative table of /calibrate.

/** The error rates at a threshold. The table holds only the rows on either side, so each is { least, most }. */
export function ratesAt(table, threshold) {
  const looser = table.find((row) => row.threshold >= threshold) ?? table.at(-1);
  const stricter = table.findLast((row) => row.threshold <= threshold) ?? table[0];
  const between = (low, high, rate) => ({ least: low[rate], most: high[rate] });
  return {
    strangers: between(stricter, looser, "stranger_rate"),
    impostors: between(stricter, looser, "false_accept_rate"),
    missed: between(looser, stricter, "false_reject_rate"),
  };
}

/** How many pairs lie between every `step` rows: [{ from, to, same, different }]. */
export function histogram(table, step) {
  const bins = [];
  for (let index = step; index < table.length; index += step) {
    const [low, high] = [table[index - step], table[index]];
    bins.push({
      from: low.threshold,
      to: high.threshold,
      same: low.false_rejects - high.false_rejects,
      different: high.false_accepts - low.false_accepts,
    });
  }
  return bins;
}

/** With no error in n trials the true rate may still be 3/n, so a target takes this many faces to check. */
export const facesNeeded = (rate) => Math.ceil(3 / rate);

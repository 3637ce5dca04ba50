% Calls one function for each request on standard input, and answers each with one line.
%
% A value travels as a list of doubles: its kind (0 double, 1 single, 2 cell), its rows, its
% columns, and then its entries, column by column. A request is the length of such a list, the
% number of results wanted, and the list for the cell of arguments. Requests are binary because
% fgetl would wait for the character after the newline.
1;

function [value, at] = backproof_decode(numbers, at)
  kind = numbers(at);
  shape = numbers(at + (1:2))';
  at += 3;
  if kind == 2
    value = cell(shape);
    for index = 1:numel(value)
      [value{index}, at] = backproof_decode(numbers, at);
    end
  else
    value = reshape(numbers(at:at + prod(shape) - 1), shape);
    at += numel(value);
    if kind == 1
      value = single(value);
    end
  end
end

function numbers = backproof_encode(value)
  shape = size(value(:, :))';
  if iscell(value)
    entries = cellfun(@backproof_encode, value(:), "UniformOutput", false);
    numbers = vertcat(2, shape, entries{:});
  elseif isnumeric(value) || islogical(value)
    entries = double(full(value(:)));
    entries(imag(entries) != 0) = NaN;  % the log of a negative number
    numbers = [isa(value, "single"); shape; real(entries)];
  else
    error("it returns a %s, where numbers or a cell of them are due", class(value));
  end
end

function backproof_say(text)
  printf("%s\n", text);
  fflush(stdout);
end

function backproof_serve(name)
  crash_dumps_octave_core(false);
  warning("off", "all");
  backproof_say("ready");
  while numel(header = fread(stdin, 2, "double")) == 2
    given = backproof_decode(fread(stdin, header(1), "double"), 1);
    results = cell(1, header(2));
    try
      % evalc swallows what the function prints.
      evalc("[results{:}] = feval(name, given{:});");
      backproof_say(["value" sprintf(" %.17g", backproof_encode(results))]);
    catch failure
      place = "";
      line = 0;
      frames = failure.stack(!strcmp({failure.stack.file}, [mfilename("fullpath") ".m"]));
      if !isempty(frames) && frames(1).line > 0
        [~, file] = fileparts(frames(1).file);
        place = sprintf(" (%s.m, line %d)", file, frames(1).line);
        line = max(frames(end).line, 0);
      end
      backproof_say([sprintf("error %d ", line) strrep(failure.message, "\n", " ") place]);
    end
  end
end

addpath(pwd());
backproof_serve(argv(){end});

-- What the harness of a VHDL design needs: Verilog's operators, conversions, and the tracers.
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

package npu_dv_pkg is
  subtype bits is std_ulogic_vector;

  -- For vhdl/translation.py. Each treats an unknown bit as Verilog does.
  function vector(a : std_ulogic) return bits;
  function only(a : bits) return std_ulogic;
  function any(a : bits) return bits;
  function is_true(a : bits) return boolean;
  function identical(a, b : bits) return bits;
  function fit(a : bits; length : natural) return bits;
  function sum(a, b : bits) return bits;
  function difference(a, b : bits) return bits;
  function shifted(a, places : bits) return bits;
  function chosen(condition, a, b : bits) return bits;
  function repeated(a : bits; count : natural) return bits;

  -- For vhdl/shell.py and vhdl/declarations.py
  function as_logic(a : std_ulogic) return std_ulogic;
  function as_logic(a : bit) return std_ulogic;
  function as_logic(a : boolean) return std_ulogic;
  function is_high(a : std_ulogic) return boolean;
  function as_bits(a : integer; length : positive) return bits;
  -- `otherwise` stands for what an integer cannot hold, as on an idle bus.
  function as_integer(a : bits; low, high, otherwise : integer) return integer;
  function number(twos_complement : bits; length : natural) return bits;
end;

package body npu_dv_pkg is
  function vector(a : std_ulogic) return bits is
  begin
    return (0 => a);
  end;

  function only(a : bits) return std_ulogic is
  begin
    return a(a'left);
  end;

  function any(a : bits) return bits is
  begin
    return vector(or a);
  end;

  function is_true(a : bits) return boolean is
  begin
    return (or a) = '1';
  end;

  function identical(a, b : bits) return bits is
  begin
    return vector(as_logic(to_x01(a) = to_x01(b)));
  end;

  function fit(a : bits; length : natural) return bits is
  begin
    return bits(resize(unsigned(a), length));
  end;

  function sum(a, b : bits) return bits is
  begin
    return bits(unsigned(a) + unsigned(b));
  end;

  function difference(a, b : bits) return bits is
  begin
    return bits(unsigned(a) - unsigned(b));
  end;

  function shifted(a, places : bits) return bits is
  begin
    return bits(shift_right(unsigned(a), to_integer(unsigned(places))));
  end;

  function chosen(condition, a, b : bits) return bits is
    variable common : bits(1 to a'length) := a;
    alias other : bits(1 to b'length) is b;
  begin
    if (or condition) = '0' then
      return b;
    elsif (or condition) /= '1' then
      for n in common'range loop
        if common(n) /= other(n) then
          common(n) := 'X';
        end if;
      end loop;
    end if;
    return common;
  end;

  function repeated(a : bits; count : natural) return bits is
    variable copies : bits(0 to count * a'length - 1);
  begin
    for n in 0 to count - 1 loop
      copies(n * a'length to (n + 1) * a'length - 1) := a;
    end loop;
    return copies;
  end;

  function as_logic(a : std_ulogic) return std_ulogic is
  begin
    -- pragma translate_off
    if a /= '0' and a /= '1' then
      return to_ux01(a);
    end if;
    -- pragma translate_on
    return a;
  end;

  function as_logic(a : bit) return std_ulogic is
  begin
    return as_logic(a = '1');
  end;

  function as_logic(a : boolean) return std_ulogic is
  begin
    if a then
      return '1';
    end if;
    return '0';
  end;

  function is_high(a : std_ulogic) return boolean is
  begin
    return a = '1';
  end;

  function as_bits(a : integer; length : positive) return bits is
    variable whole : signed(31 downto 0);
  begin
    whole := to_signed(a, 32);
    return bits(whole(length - 1 downto 0));
  end;

  function as_integer(a : bits; low, high, otherwise : integer) return integer is
    variable value : integer;
  begin
    if low < 0 then
      value := to_integer(signed(a));
    else
      value := to_integer(unsigned(a));
    end if;
    -- pragma translate_off
    if is_x(a) or value < low or value > high then
      return otherwise;
    end if;
    -- pragma translate_on
    return value;
  end;

  function number(twos_complement : bits; length : natural) return bits is
    constant value : signed := signed(twos_complement);
    constant wide : signed(length downto 0) := resize(value, length + 1);
  begin
    assert wide = value and (wide(length) = '0' or wide(length - 1) = '1')
      report "a value in `parameters` does not fit its generic" severity failure;
    return bits(wide(length - 1 downto 0));
  end;
end;

-- As npu_dv_waves.sv, but GHDL traces from the start.
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

entity npu_dv_waves is
  generic (last : integer; count_cycles : boolean);
  port (clk : in std_ulogic; burst_o : out std_ulogic_vector(31 downto 0));
end;

architecture tracer of npu_dv_waves is
  signal burst : std_ulogic_vector(31 downto 0);  -- Python counts it up
  signal cycle : unsigned(31 downto 0) := (others => '0');
begin
  burst_o <= burst;
  cycle <= cycle + 1 when rising_edge(clk);

  process
    type characters is file of character;
    file cycles : characters;
  begin
    wait until falling_edge(clk);
    if count_cycles and cycle /= 0 then
      file_open(cycles, "cycles", append_mode);
      write(cycles, '.');
      file_close(cycles);
    end if;
    if to_integer(cycle) = last then
      wait for 4 ns;
      std.env.finish;
    end if;
  end process;
end;

-- As npu_dv_expected.sv
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

entity npu_dv_expected is
  generic (index, data_bits : natural);
  port (
    clk            : in  std_ulogic;
    burst          : in  std_ulogic_vector(31 downto 0);
    tvalid, tready : in  std_ulogic;
    tdata          : in  std_ulogic_vector(data_bits - 1 downto 0);
    expected       : out std_ulogic_vector(data_bits - 1 downto 0);
    mismatch       : out std_ulogic
  );
end;

architecture tracer of npu_dv_expected is
  constant BYTES : natural := (data_bits + 7) / 8;
  signal beat : std_ulogic_vector(16 * BYTES - 1 downto 0) := (others => '0');
  alias matters is beat(8 * BYTES + data_bits - 1 downto 8 * BYTES);
begin
  expected <= beat(expected'range);
  mismatch <= tvalid when (or ((tdata xor expected) and matters)) /= '0' else '0';

  process (clk)
    type characters is file of character;
    file beats : characters;
    variable open_burst : unsigned(31 downto 0) := (others => '0');
    variable is_new : boolean;
    variable byte : character;
  begin
    if rising_edge(clk) then
      is_new := unsigned(burst) = open_burst + 1;
      if is_new then
        if open_burst /= 0 then
          file_close(beats);
        end if;
        file_open(beats, "expected" & integer'image(index) & ".bin", read_mode);
        open_burst := open_burst + 1;
      end if;
      if is_new or (open_burst /= 0 and (tvalid and tready) = '1') then
        for n in 2 * BYTES - 1 downto 0 loop
          byte := nul;
          if not endfile(beats) then
            read(beats, byte);
          end if;
          beat(8 * n + 7 downto 8 * n) <= std_ulogic_vector(to_unsigned(character'pos(byte), 8));
        end loop;
      end if;
    end if;
  end process;
end;

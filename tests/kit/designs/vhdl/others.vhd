-- ../reorder.sv
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

entity reorder is
  port (
    aclk, aresetn, s_tvalid, s_tlast, m_tready : in std_logic;
    s_tready, m_tvalid, m_tlast : out std_logic;
    s_tdata : in unsigned(31 downto 0); m_tdata : out unsigned(31 downto 0);
    s_tkeep, s_tstrb, s_tuser : in unsigned(3 downto 0); m_tkeep, m_tstrb : out unsigned(3 downto 0);
    s_tid, s_tdest : in unsigned(1 downto 0); m_tid, m_tdest : out unsigned(1 downto 0)
  );
end;

architecture rtl of reorder is
  signal high : unsigned(15 downto 0);
  signal beat, parked, leaving : unsigned(44 downto 0);
  signal waiting : natural range 0 to 6;
  signal room, unpark : std_logic;
begin
  high <= s_tdata(31 downto 16) + s_tuser when s_tkeep(2) else (others => 'U');
  beat <= s_tlast & s_tdest & s_tid & s_tstrb & s_tkeep & high & (s_tdata(15 downto 0) + s_tuser);
  room <= not m_tvalid or m_tready;
  unpark <= room when waiting = 1 else '0';
  s_tready <= room and not unpark when s_tid(0) /= '1' else '1' when waiting = 0 else '0';
  m_tlast <= leaving(44); m_tdest <= leaving(43 downto 42); m_tid <= leaving(41 downto 40);
  m_tstrb <= leaving(39 downto 36); m_tkeep <= leaving(35 downto 32); m_tdata <= leaving(31 downto 0);

  process (aclk) begin
    if rising_edge(aclk) then
      if waiting > 1 or unpark = '1' then waiting <= waiting - 1; end if;
      if room then
        m_tvalid <= unpark or (s_tvalid and not s_tid(0));
        leaving <= parked when unpark else beat;
      end if;
      if s_tvalid and s_tready and s_tid(0) then waiting <= 6; parked <= beat; end if;
      if not aresetn then m_tvalid <= '0'; waiting <= 0; end if;
    end if;
  end process;
end;

-- examples/pipeline, in the style of VHDL-93
library ieee;
use ieee.std_logic_1164.all;
use ieee.std_logic_signed.all;
use work.types.all;

entity rescale is
  generic (N : positive := 2);
  port (
    clk, ce : in std_logic;
    gain : in integer range 0 to 255; shift : in integer range 0 to 15;
    offset, bias : in std_logic_vector(7 downto 0);
    sum : in sums_t(0 to N - 1);
    level : out levels_t(N - 1 downto 0);
    clipped : out bit_vector(N - 1 downto 0)
  );
end;

architecture rtl of rescale is
  signal biased, product : integer_vector(0 to N - 1) := (others => 0);
begin
  process (clk)
    variable value : integer;
  begin
    if clk'event and clk = '1' and ce = '1' then
      for i in 0 to N - 1 loop
        value := (abs product(i) + 2**shift / 2) / 2**shift;
        if product(i) < 0 then value := -value; end if;
        value := value + conv_integer(offset);
        biased(i) <= sum(i) + conv_integer(bias);
        product(i) <= biased(i) * gain;
        level(i) <= minimum(maximum(value, -128), 127);
        clipped(i) <= '1';
        if value >= -128 and value <= 127 then clipped(i) <= '0'; end if;
      end loop;
    end if;
  end process;
end;

-- examples/registers
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

entity quantizer is
  generic (LANES : natural := 2);
  port (
    aclk, aresetn : in std_logic;
    s_axi_awaddr, s_axi_araddr : in unsigned(4 downto 0);
    s_axi_awvalid, s_axi_wvalid, s_axi_bready, s_axi_arvalid, s_axi_rready : in std_logic;
    s_axi_awready, s_axi_wready, s_axi_bvalid, s_axi_arready, s_axi_rvalid : out std_logic;
    s_axi_wdata : in signed(31 downto 0); s_axi_wstrb : in std_logic_vector(3 downto 0);
    s_axi_rdata : out signed(31 downto 0);
    s_axi_bresp, s_axi_rresp : out std_logic_vector(1 downto 0) := "00";
    s_axis_tdata : in signed(LANES * 12 - 1 downto 0);
    m_axis_tdata : out signed(LANES * 4 - 1 downto 0);
    s_axis_tlast, s_axis_tvalid, m_axis_tready : in std_logic;
    m_axis_tlast, m_axis_tvalid, s_axis_tready : out std_logic
  );
end;

architecture rtl of quantizer is
  type words_t is array (0 to 7) of signed(11 downto 0);
  signal words : words_t;
  signal write : std_logic;
begin
  write <= s_axi_awvalid and s_axi_wvalid and (not s_axi_bvalid or s_axi_bready);
  s_axi_awready <= write; s_axi_wready <= write;
  s_axi_arready <= not s_axi_rvalid or s_axi_rready;
  s_axis_tready <= not m_axis_tvalid or m_axis_tready;

  process (aclk, aresetn)
    variable level : signed(3 downto 0);
  begin
    if not aresetn then
      words <= (others => x"000"); s_axi_bvalid <= '0'; s_axi_rvalid <= '0'; m_axis_tvalid <= '0';
    elsif rising_edge(aclk) then
      if write and s_axi_wstrb(0) then
        words(to_integer(s_axi_awaddr / 4))(7 downto 0) <= s_axi_wdata(7 downto 0);
      end if;
      if write and s_axi_wstrb(1) then
        words(to_integer(s_axi_awaddr / 4))(11 downto 8) <= s_axi_wdata(11 downto 8);
      end if;
      s_axi_bvalid <= write or (s_axi_bvalid and not s_axi_bready);
      if s_axi_arready then
        s_axi_rvalid <= s_axi_arvalid;
        s_axi_rdata <= x"00000" & words(to_integer(s_axi_araddr / 4));
      end if;
      if s_axis_tready then
        m_axis_tvalid <= s_axis_tvalid; m_axis_tlast <= s_axis_tlast;
        for i in 0 to LANES - 1 loop
          level := words(7)(3 downto 0);
          for n in 0 to 6 loop
            if s_axis_tdata(12 * i + 11 downto 12 * i) >= words(n) then level := level + 1; end if;
          end loop;
          m_axis_tdata(4 * i + 3 downto 4 * i) <= level;
        end loop;
      end if;
    end if;
  end process;
end;
